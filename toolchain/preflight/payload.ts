import type { Finding } from '../../core/base/findings';
import { payloadLimitOn } from '../../core/base/platform';
import { quote } from '../../core/base/text';
import { elementCount } from '../../core/config/shapes';
import { reporterFor } from '../../core/config/source';
import { handlerFormatOf } from '../../core/formats/registry';
import type { ModelDescription } from '../../core/model/description';
import type { SampleRequest } from '../../core/model/format';
import type { Settings } from '../../core/settings/settings';

interface Tensor {
  readonly data_type: string;
  readonly dims: readonly number[];
  readonly optional?: boolean;
}

/** Roughly the bytes that a float takes in JSON, with its comma. */
const JSON_BYTES_PER_FLOAT = 10;

/**
 * The minimum size of some tensors: one row, with 1 for each dynamic dimension. A string takes at least its 4-byte
 * length.
 */
function minimumBytes(tensors: readonly Tensor[], bytesEach = binarySize): number {
  return tensors.reduce((sum, tensor) => sum + Math.abs(elementCount(tensor.dims)) * bytesEach(tensor), 0);
}

/** What a model that takes HTTP bodies is known to take and to give, which is nothing if a script stands between. */
function tensorsOf(sample: SampleRequest | undefined): Record<'input' | 'output', Tensor[]> {
  const convert = (tensors: SampleRequest['inputs'] = []) =>
    tensors.map(({ datatype, shape }) => ({ data_type: `TYPE_${datatype}` as const, dims: [...shape] }));
  return { input: convert(sample?.inputs), output: convert(sample?.outputs) };
}

function binarySize({ data_type }: Tensor): number {
  return data_type === 'TYPE_BOOL' ? 1 : Number(/\d+/.exec(data_type)?.[0] ?? 32) / 8;
}

function jsonSize({ data_type }: Tensor): number {
  return data_type.includes('FP') ? JSON_BYTES_PER_FLOAT : 2;
}

/** Checks that the smallest request to the entry model, and its response, fit SageMaker's payload limits. */
export function* payloadFindings(
  model: ModelDescription,
  settings: Settings,
  isServerless?: boolean,
): Generator<Finding> {
  const { name, versions, source } = model;
  const format = handlerFormatOf(model);
  const config = format ? tensorsOf(format.sampleRequest(model, settings)) : (versions.at(-1)?.config ?? model.config);
  const report = reporterFor(source.file ? source : { ...source, file: versions.at(-1)?.file });
  const required = config.input.filter(({ optional }) => !optional);
  const asJson = minimumBytes(required, jsonSize);
  const [request, response] = [minimumBytes(required), minimumBytes(config.output, format && jsonSize)];
  const [onRequest, onJson, onResponse] = [request, asJson, response].map((size) => payloadLimitOn(size, isServerless));

  if (onRequest) {
    const cause = `the smallest request to ${quote(name)} is ${request} bytes even in binary, ${onRequest.clause}`;
    const fix = `put ${format ? 'a script' : 'a step'} in front that takes less, such as one that takes the JPEG, or use ${isServerless ? 'a SingleModelEndpoint' : 'asyncInference'}`;
    yield report('PAYLOAD_TOO_LARGE', 'input', cause, fix, onRequest.severity);
  } else if (onJson) {
    const cause = `as JSON, a request to ${quote(name)} is about ${asJson} bytes, ${onJson.clause}`;
    // Callers of AWS's framework containers send JSON, since those take nothing else without a script.
    yield report(
      'PAYLOAD_TOO_LARGE',
      'input',
      cause,
      `send it as ${format ? '' : 'binary or as '}.npy, which fits`,
      format ? 'warning' : 'info',
    );
  }
  if (onResponse) {
    const cause = `the smallest complete response of ${quote(name)} is ${response} bytes ${format ? 'as JSON' : 'even in binary'}, ${onResponse.clause}`;
    const fix = 'ask for only some outputs, or add a step that makes less of them';
    yield report('PAYLOAD_TOO_LARGE', 'output', cause, fix, 'warning');
  }
}
