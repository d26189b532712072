import type { Finding } from '../../core/base/findings';
import { payloadLimitOn } from '../../core/base/platform';
import { quote } from '../../core/base/text';
import { elementCount } from '../../core/config/shapes';
import { reporterFor } from '../../core/config/source';
import type { TensorConfig } from '../../core/config/types';
import type { ModelDescription } from '../../core/model/description';

/** Roughly the bytes that a float takes in JSON, with its comma. */
const JSON_BYTES_PER_FLOAT = 10;

/**
 * The minimum size of some tensors: one row, with 1 for each dynamic dimension. A string takes at least its 4-byte
 * length.
 */
function minimumBytes(tensors: readonly TensorConfig[], bytesEach = binarySize): number {
  return tensors.reduce((sum, tensor) => sum + Math.abs(elementCount(tensor.dims)) * bytesEach(tensor), 0);
}

function binarySize({ data_type }: TensorConfig): number {
  return data_type === 'TYPE_BOOL' ? 1 : Number(/\d+/.exec(data_type)?.[0] ?? 32) / 8;
}

/** Checks that the smallest request to the entry model, and its response, fit SageMaker's payload limits. */
export function* payloadFindings({ name, versions, source, config: written }: ModelDescription): Generator<Finding> {
  const config = versions.at(-1)?.config ?? written;
  const report = reporterFor(source.file ? source : { ...source, file: versions.at(-1)?.file });
  const required = config.input.filter(({ optional }) => !optional);
  const asJson = minimumBytes(required, ({ data_type }) => (data_type.includes('FP') ? JSON_BYTES_PER_FLOAT : 2));
  const [request, response] = [minimumBytes(required), minimumBytes(config.output)];
  const [onRequest, onJson, onResponse] = [request, asJson, response].map(payloadLimitOn);

  if (onRequest) {
    const cause = `the smallest request to ${quote(name)} is ${request} bytes even in binary, ${onRequest.clause}`;
    const fix = 'put a step in front that takes less, such as an image step that takes the JPEG, or use asyncInference';
    yield report('PAYLOAD_TOO_LARGE', 'input', cause, fix, onRequest.severity);
  } else if (onJson) {
    const cause = `as JSON, a request to ${quote(name)} is about ${asJson} bytes, ${onJson.clause}`;
    yield report('PAYLOAD_TOO_LARGE', 'input', cause, 'send it as binary or as .npy, which fits', 'info');
  }
  if (onResponse) {
    const cause = `the smallest complete response of ${quote(name)} is ${response} bytes even in binary, ${onResponse.clause}`;
    const fix = 'ask for only some outputs, or add a step that makes less of them';
    yield report('PAYLOAD_TOO_LARGE', 'output', cause, fix, 'warning');
  }
}
