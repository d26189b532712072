// Implements Triton's generate extension, in which the request and each response are flat JSON objects.

import { ServingError } from '../../core/base/errors';
import { decodeText, plural, quote, quoteAll } from '../../core/base/text';
import { elementCount, formatShape, wireShape } from '../../core/config/shapes';
import type { InputConfig, ModelConfig } from '../../core/config/types';
import { datatypeOf } from '../tensors/datatypes';
import type { ModelRequest, ModelResponse } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import { neededInputs, takesOneString } from './bare-request';
import { textOf } from './charset';
import { mediaTypeOf } from './content-type';
import { expected, isObject, parseJson, withoutPointZero } from './json';
import { readJsonData } from './json-data';
import { readParameters, readScheduling, writeParameters } from './parameters';
import { type ResponseBody, ResponseText } from './response-text';
import { objectIn, opensWithInput } from './text-body';

/** Keys that name an input become tensors, and the rest parameters. Both may also stand under `parameters`. */
export function decodeGenerateRequest(body: Buffer, contentType: string, config: ModelConfig): ModelRequest {
  if (mediaTypeOf(contentType) === 'text/plain' && !holdsJsonRequest(body, config))
    return { tensors: [promptOf(textOf(body, contentType), config)], outputs: [], parameters: {} };
  const json = parseJson(textOf(body), true);
  if (!isObject(json)) throw expected('a generate request', "a JSON object with the model's inputs as keys", json);
  const { parameters: nested = {}, ...top } = json;
  if (!isObject(nested)) throw expected('"parameters"', 'an object', nested);

  const values = new Map(Object.entries({ ...top, ...nested }));
  const tensors = config.input.flatMap((input) => {
    const value = values.get(input.name);
    return values.delete(input.name)
      ? tensorOf(config, input, Array.isArray(value) ? value : [withoutPointZero(value)])
      : [];
  });
  if (values.has('inputs') && tensors.length === 0) {
    throw new ServingError(
      'REQUEST_MALFORMED',
      'this is a generate route, which takes {"INPUT_NAME": value} and not a list of "inputs"',
    );
  }
  const id = values.get('id');
  if (typeof id === 'string') values.delete('id');
  const scheduling = readScheduling(readParameters(Object.fromEntries(values), 'the request'));
  return { id: typeof id === 'string' ? id : undefined, tensors, outputs: [], ...scheduling };
}

/** The charset plays no part here, because it is ignored for the JSON of a generate request. */
function holdsJsonRequest(body: Buffer, config: ModelConfig): boolean {
  const text = decodeText(body);
  return opensWithInput(text, config) || objectIn(text) !== undefined;
}

/** Fills the one input that a request needs with a text. If all are optional, that is the only one for a text. */
function promptOf(text: string, config: ModelConfig): RawTensor {
  const needed = neededInputs(config);
  const [input, another] = needed.length > 0 ? needed : config.input.filter(takesOneString);
  const names = quoteAll((needed.length > 0 ? needed : config.input).map(({ name }) => name));
  if (!input || another || !takesOneString(input)) {
    throw new ServingError(
      'REQUEST_MALFORMED',
      `a text/plain body can fill only one text input, but model ${quote(config.name)} takes ${names}` +
        `${input && !another ? ` as ${datatypeOf(input.data_type)} ${formatShape(input.dims)}` : ''}; ` +
        'send a JSON object with the inputs as keys',
    );
  }
  if (text === '')
    throw new ServingError('REQUEST_MALFORMED', `the body is empty; send a text for ${quote(input.name)}`);
  return tensorOf(config, input, [text]);
}

/** Builds an input tensor. The request has no shape, so the innermost dynamic dimension is inferred from the data. */
function tensorOf(config: ModelConfig, input: InputConfig, data: readonly unknown[]): RawTensor {
  const declared = wireShape(config, input);
  const dynamicSize = data.length / Math.abs(elementCount(declared));
  const axis = declared.lastIndexOf(-1);
  if (!Number.isInteger(dynamicSize) || (axis < 0 && dynamicSize !== 1)) {
    throw new ServingError(
      'INPUT_SHAPE',
      `input ${quote(input.name)} is ${formatShape(declared)}, which ${plural(data.length, 'value')} cannot fill`,
    );
  }
  const shape = declared.map((size, index) => (index === axis ? dynamicSize : Math.abs(size)));
  const head = { name: input.name, datatype: datatypeOf(input.data_type), shape };
  return { ...head, bytes: readJsonData(head, data) };
}

/** Encodes one response as JSON. A one-element tensor is written as a scalar, and any other as a flat list. */
export function encodeGenerated(
  { tensors, parameters = {} }: ModelResponse,
  head: object,
  maxBytes: number,
): ResponseBody {
  const text = new ResponseText(maxBytes);
  text.add([JSON.stringify(head).slice(0, -1), ...writeParameters(parameters)].join());
  for (const tensor of tensors) {
    const isList = elementCount(tensor.shape) !== 1;
    text.add(`,${JSON.stringify(tensor.name)}:${isList ? '[' : ''}`);
    text.addData(tensor);
    if (isList) text.add(']');
  }
  text.add('}');
  return text.finish();
}
