import { ServingError } from '../../core/base/errors';
import { plural, quote, suggest } from '../../core/base/text';
import { elementCount, formatShape } from '../../core/config/shapes';
import { DATATYPES, isDatatype } from '../tensors/datatypes';
import { type ModelRequest, withTensors } from '../tensors/inference';
import { byteSize, countElements, type RawTensor } from '../tensors/tensor';
import type { ExtractedArrays } from './extracted-arrays';
import { describeJson, expected, isCount, isObject } from './json';
import { readJsonData } from './json-data';
import { flag, readParameters, readScheduling } from './parameters';

export interface OutputFormat {
  /**
   * This is undefined if the request format cannot specify it. The output is then binary only if JSON cannot carry it.
   */
  readonly binary?: boolean;
  /** If set, the response has this many of the largest values and their labels, in place of the tensor. */
  readonly topClasses?: number;
}

export interface OutputFormats {
  readonly listed: readonly (OutputFormat & { readonly name: string })[];
  readonly others: OutputFormat;
  /** True if the request was plain JSON, which is answered in kind. */
  readonly isPlain?: boolean;
}

/**
 * A request, and the formats that its caller wants the outputs in. It is plain data, so a helper thread can produce it.
 */
export interface DecodedRequest {
  readonly request: ModelRequest;
  readonly formats: OutputFormats;
}

const MAX_DIMENSIONS = 32;

export function formatOf({ listed, others }: OutputFormats, output: string): OutputFormat {
  return listed.find(({ name }) => name === output) ?? others;
}

/** Reads a KServe v2 request: its parsed JSON, and the bytes of any binary tensors that follow. */
export function readKserveRequest(body: unknown, binary: Buffer, extracted?: ExtractedArrays): DecodedRequest {
  if (!isObject(body)) throw expected('the request', 'a JSON object with "inputs"', body);
  if (!Array.isArray(body.inputs)) {
    throw expected('"inputs"', 'an array of {"name", "datatype", "shape", "data"}', body.inputs);
  }
  if (body.id != null && typeof body.id !== 'string') throw expected('"id"', 'a string', body.id);

  const remaining = { bytes: binary };
  const tensors = body.inputs.map((input: unknown, index) => readInput(input, index, remaining, extracted));
  if (remaining.bytes.length > 0) {
    throw new ServingError(
      'REQUEST_MALFORMED',
      `${plural(remaining.bytes.length, 'byte')} of the body belong to no input; check each binary_data_size`,
    );
  }

  const listed = body.outputs == null ? [] : readOutputs(body.outputs);
  const [id, outputs] = [body.id ?? undefined, listed.map(({ name }) => name)];
  if (body.parameters == null)
    return {
      request: withTensors({ id, parameters: {} }, tensors, outputs),
      formats: { listed, others: { binary: false } },
    };
  const { binary_data_output, ...parameters } = readParameters(body.parameters, 'the request');
  const others = { binary: flag(binary_data_output, 'binary_data_output') };
  return { request: withTensors({ id, ...readScheduling(parameters) }, tensors, outputs), formats: { listed, others } };
}

function readInput(
  input: unknown,
  index: number,
  remaining: { bytes: Buffer },
  extracted?: ExtractedArrays,
): RawTensor {
  if (!isObject(input)) throw expected(`inputs[${index}]`, 'an object', input);
  const { name, datatype, shape } = input;
  if (typeof name !== 'string') throw expected(`the "name" of inputs[${index}]`, 'a string', name);
  if (!isDatatype(datatype)) {
    throw new ServingError(
      'INPUT_DATATYPE',
      `input ${quote(name)} needs a known "datatype", got ${describeJson(datatype)}; ` +
        suggest(typeof datatype === 'string' ? datatype.replace(/^TYPE_/, '') : '', DATATYPES),
    );
  }
  if (!Array.isArray(shape) || !shape.every(isCount)) {
    throw expected(`the "shape" of input ${quote(name)}`, 'an array of its actual sizes', shape, 'INPUT_SHAPE');
  }

  const head = { name, datatype, shape };
  checkRank(head);
  const size =
    input.parameters == null ? undefined : readParameters(input.parameters, `input ${quote(name)}`).binary_data_size;
  if (size === undefined)
    return { name, datatype, shape, bytes: extracted?.take(input.data, head) ?? readJsonData(head, input.data) };
  if (!isCount(size) || size > remaining.bytes.length) {
    const left = `a size within the ${plural(remaining.bytes.length, 'byte')} left after the JSON`;
    throw expected(`the binary_data_size of input ${quote(name)}`, left, size, 'INPUT_DATA');
  }
  const tensor = { ...head, bytes: remaining.bytes.subarray(0, size) };
  remaining.bytes = remaining.bytes.subarray(size);
  checkBinarySize(tensor);
  return tensor;
}

function checkRank({ name, shape }: Pick<RawTensor, 'name' | 'shape'>): void {
  if (shape.length > MAX_DIMENSIONS)
    throw new ServingError(
      'INPUT_SHAPE',
      `input ${quote(name)} has ${shape.length} dimensions, and may have ${MAX_DIMENSIONS}`,
    );
}

export function checkBinarySize({ name, datatype, shape, bytes }: RawTensor): void {
  checkRank({ name, shape });
  const mismatch = (needed: string, got: string | number) =>
    new ServingError(
      'INPUT_DATA',
      `input ${quote(name)} is ${datatype} ${formatShape(shape)}, which takes ${needed}, got ${got}`,
    );
  if (datatype !== 'BYTES') {
    if (bytes.length !== byteSize(datatype, shape))
      throw mismatch(plural(byteSize(datatype, shape), 'byte'), bytes.length);
    return;
  }
  const count = countElements(bytes);
  if (count !== elementCount(shape)) {
    const needed = `${plural(elementCount(shape), 'element')}, each led by its 4-byte length`;
    throw mismatch(needed, count ?? 'a length that runs past the end');
  }
}

function readOutputs(outputs: unknown): OutputFormats['listed'] {
  if (!Array.isArray(outputs)) throw expected('"outputs"', 'an array of {"name"}', outputs);
  const formats = new Map<string, OutputFormats['listed'][number]>();
  for (const [index, output] of outputs.entries()) {
    if (!isObject(output) || typeof output.name !== 'string')
      throw expected(`outputs[${index}]`, 'an object with a "name"', output);
    const owner = `output ${quote(output.name)}`;
    const { binary_data, classification = 0 } = readParameters(output.parameters, owner);
    if (!isCount(classification)) throw expected(`the classification of ${owner}`, 'a count', classification);
    formats.set(output.name, {
      name: output.name,
      binary: flag(binary_data, `binary_data of ${owner}`),
      topClasses: classification || undefined,
    });
  }
  return [...formats.values()];
}
