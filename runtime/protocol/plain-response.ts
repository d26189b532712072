// Encodes the response to plain JSON: an object keyed by output name, with each tensor as lists nested by its shape.
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { ModelConfig } from '../../core/config/types';
import { widenHalves } from '../tensors/half';
import type { ModelResponse } from '../tensors/inference';
import { bufferOf, dataOf, type RawTensor, slicesOf } from '../tensors/tensor';
import { fitsInJson, writeJsonData } from './json-data';
import { writeParameters } from './parameters';
import { type ResponseBody, ResponseText, VALUES_PER_SLICE } from './response-text';

/** Drops the axis that a config must declare for an output of one scalar a row, and that the model does not have. */
export function withScalarRows(config: ModelConfig, response: ModelResponse): ModelResponse {
  const tensors = response.tensors.map((tensor) => {
    const output = config.output.find(({ name }) => name === tensor.name);
    const isScalar = output?.reshape?.shape.length === 0 && output.dims.length === 1 && tensor.shape.at(-1) === 1;
    return isScalar ? { ...tensor, shape: tensor.shape.slice(0, -1) } : tensor;
  });
  return { tensors, parameters: response.parameters };
}

/** Counts the innermost lists of a shape. An empty tensor can have any number of them, and each must be written. */
export function countLists(shape: readonly number[]): number {
  let count = 1;
  for (let axis = 0; axis < shape.length - 1 && shape[axis] !== 0; axis++) count *= shape[axis] as number;
  return count;
}

export function encodePlain(
  { tensors, parameters }: ModelResponse,
  id: string | undefined,
  maxBytes: number,
): ResponseBody {
  const members = writeParameters(parameters ?? {}).join();
  const extras = Object.entries({ id: id && JSON.stringify(id), parameters: members && `{${members}}` });
  const text = new ResponseText(maxBytes);
  let separator = '';
  text.add('{');
  for (const [key, json] of extras) {
    if (!json) continue;
    if (tensors.some(({ name }) => name === key))
      throw new ServingError(
        'OUTPUT_ENCODING',
        `plain JSON has no room for both the response's ${key} and the output ${quote(key)}; send a KServe v2 request`,
      );
    text.add(`${separator}"${key}":${json}`);
    separator = ',';
  }
  for (const tensor of tensors) {
    text.add(`${separator}${JSON.stringify(tensor.name)}:`);
    addNested(text, tensor);
    separator = ',';
  }
  text.add('}');
  return text.finish();
}

function addNested(text: ResponseText, tensor: RawTensor): void {
  const emptyAxis = tensor.shape.indexOf(0);
  // The lists end at an axis of size 0, so each `[]` there is written as if it were an element.
  const shape = emptyAxis < 0 ? tensor.shape : tensor.shape.slice(0, emptyAxis);
  const width = shape.at(-1) ?? 1;
  let written = 0;
  const addElements = (elements: readonly string[]): void => {
    for (let at = 0; at < elements.length; ) {
      const count = Math.min(width - (written % width), elements.length - at);
      const run = count === 1 ? elements[at] : elements.slice(at, at + count).join();
      text.add(written === 0 ? `${run}` : separatorAt(written, shape) + run);
      at += count;
      written += count;
    }
  };

  text.add('['.repeat(shape.length));
  if (emptyAxis < 0) for (const slice of slicesOf(tensor, VALUES_PER_SLICE)) addElements(elementsOf(slice));
  else
    for (let left = countLists(tensor.shape); left > 0; left -= VALUES_PER_SLICE)
      addElements(Array(Math.min(left, VALUES_PER_SLICE)).fill('[]'));
  text.add(']'.repeat(shape.length));
}

/** Returns the comma in front of an element, with the brackets of the lists that end and begin there. */
function separatorAt(index: number, shape: readonly number[]): string {
  let separator = ',';
  for (let axis = shape.length - 1, rest = index; axis > 0 && rest % (shape[axis] as number) === 0; axis--) {
    rest /= shape[axis] as number;
    separator = `]${separator}[`;
  }
  return separator;
}

function elementsOf(slice: RawTensor): string[] {
  if (slice.datatype !== 'BYTES') return writeJsonData(widenHalves(slice)).split(',');
  if (!fitsInJson(slice))
    throw new ServingError(
      'OUTPUT_ENCODING',
      `output ${quote(slice.name)} holds bytes that are not text, which JSON cannot carry; ` +
        'add "parameters": {"binary_data_output": true}, or list the other outputs in "outputs"',
    );
  return (dataOf(slice) as Uint8Array[]).map((element) => JSON.stringify(bufferOf(element).toString()));
}
