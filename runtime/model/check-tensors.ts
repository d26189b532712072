import { convertShape, elementCount, formatShape, modelShape, wireShape } from '../../core/config/shapes';
import { type ModelConfig, stateOutputsOf, type TensorConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { firstDuplicate, quote, suggest } from '../../core/text';
import { datatypeOf } from '../tensors/datatypes';
import { type ModelRequest, withTensors } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';

const MOST_IN_EMPTY_SHAPE = 2 ** 24;

function namesOf(tensors: readonly { name: string }[]): string[] {
  return tensors.map((tensor) => tensor.name);
}

function fits(shape: readonly number[], declared: readonly number[]): boolean {
  return shape.length === declared.length && declared.every((size, axis) => size === -1 || size === shape[axis]);
}

/** As in "FP32 [batch, 3]". */
function describe(config: ModelConfig, tensor: TensorConfig): string {
  const sizes = config.max_batch_size > 0 ? ['batch', ...tensor.dims] : tensor.dims;
  return `${datatypeOf(tensor.data_type)} [${sizes.join(', ')}]`;
}

/** A request to a model that does not batch counts as one row. */
export function rowsOf(config: ModelConfig, { tensors }: ModelRequest): number {
  return config.max_batch_size > 0 ? (tensors[0]?.shape[0] ?? 1) : 1;
}

/** Checks a request against a model. It returns the request as the model sees it: reshaped, with its outputs listed. */
export function checkRequest(config: ModelConfig, request: ModelRequest): ModelRequest {
  const given = namesOf(request.tensors);
  const repeated = given.length > 1 ? firstDuplicate(given) : undefined;
  if (repeated !== undefined)
    throw new ServingError('REQUEST_MALFORMED', `input ${quote(repeated)} is given twice; send it once`);
  const tensors = request.tensors.map((tensor) => checkInput(config, tensor));

  const missing = config.input.find((input) => !input.optional && !given.includes(input.name));
  if (missing) {
    throw new ServingError(
      'INPUT_MISSING',
      `model ${quote(config.name)} needs input ${quote(missing.name)}, ${describe(config, missing)}, which the request lacks`,
    );
  }
  if (config.max_batch_size > 0) checkRows(config, request.tensors);

  const declared = namesOf(config.output);
  const unknown = request.outputs.find((name) => !declared.includes(name));
  if (unknown !== undefined) {
    throw new ServingError(
      'OUTPUT_UNKNOWN',
      `model ${quote(config.name)} has no output ${quote(unknown)}; ${suggest(unknown, declared)}`,
    );
  }
  return withTensors(request, tensors, request.outputs.length > 0 ? request.outputs : declared);
}

function checkInput(config: ModelConfig, tensor: RawTensor): RawTensor {
  const { name, datatype, shape } = tensor;
  const input = config.input.find((candidate) => candidate.name === name);
  if (!input) {
    throw new ServingError(
      'INPUT_UNKNOWN',
      `model ${quote(config.name)} has no input ${quote(name)}; ${suggest(name, namesOf(config.input))}`,
    );
  }
  const mismatch = () =>
    `input ${quote(name)} of model ${quote(config.name)} takes ${describe(config, input)}, got ${datatype} ${formatShape(shape)}`;
  if (datatype !== datatypeOf(input.data_type)) throw new ServingError('INPUT_DATATYPE', mismatch());
  const declared = wireShape(config, input);
  if (!fits(shape, declared)) {
    const hint = fits([1, ...shape], declared) ? `; for one row, send the shape ${formatShape([1, ...shape])}` : '';
    throw new ServingError('INPUT_SHAPE', mismatch() + hint);
  }
  // Any other shape is held in bounds by the bytes that must come with it.
  if (tensor.bytes.length === 0 && elementCount(shape.map((size) => size || 1)) > MOST_IN_EMPTY_SHAPE)
    throw new ServingError(
      'INPUT_SHAPE',
      `${mismatch()}; the other sizes of an empty tensor may multiply to ${MOST_IN_EMPTY_SHAPE}`,
    );
  return input.reshape ? { ...tensor, shape: convertShape(shape, declared, modelShape(config, input)) } : tensor;
}

function checkRows({ name, max_batch_size }: ModelConfig, [first, ...others]: readonly RawTensor[]): void {
  if (!first) return;
  const rows = first.shape[0] ?? 0;
  if (rows < 1 || rows > max_batch_size) {
    throw new ServingError(
      'INPUT_SHAPE',
      `model ${quote(name)} takes 1 to ${max_batch_size} rows in a request, got ${rows} in input ${quote(first.name)}; send fewer, or raise max_batch_size in its config.pbtxt`,
    );
  }
  const other = others.find((tensor) => tensor.shape[0] !== rows);
  if (other) {
    throw new ServingError(
      'INPUT_SHAPE',
      `all inputs need the same number of rows, got ${rows} in ${quote(first.name)} and ${other.shape[0]} in ${quote(other.name)}`,
    );
  }
}

/** Says how an output differs from what its model's config declares, if it does. */
export function departureFromConfig(config: ModelConfig, { name, datatype, shape }: RawTensor): string | undefined {
  const output = config.output.find((candidate) => candidate.name === name);
  if (!output || (datatype === datatypeOf(output.data_type) && fits(shape, wireShape(config, output))))
    return undefined;
  return `model ${quote(config.name)} returned ${quote(name)} as ${datatype} ${formatShape(shape)}, but its config says ${describe(config, output)}`;
}

/**
 * Picks the wanted outputs from a model's answer, in the shapes that callers see. As in Triton, a model's own code may
 * leave an output out or stray from its declared shape: working repositories rely on both.
 */
export function selectOutputs(
  config: ModelConfig,
  wanted: readonly string[],
  tensors: readonly RawTensor[],
): RawTensor[] {
  const selected: RawTensor[] = [];
  for (const name of wanted) {
    const tensor = tensors.find((candidate) => candidate.name === name);
    if (tensor) selected.push(asCallersSee(config, tensor));
  }
  if (selected.length > 0) return selected;

  const declared = [...namesOf(config.output), ...stateOutputsOf(config)];
  const stray = tensors.find((tensor) => !declared.includes(tensor.name));
  if (stray) {
    throw new ServingError(
      'OUTPUT_INVALID',
      `it returned ${quote(stray.name)}, which is not an output in its config; ${suggest(stray.name, declared)}`,
    );
  }
  return selected;
}

function asCallersSee(config: ModelConfig, tensor: RawTensor): RawTensor {
  const output = config.output.find((candidate) => candidate.name === tensor.name);
  if (!output) return tensor;
  // A scalar, which a config can only declare as one element.
  if (!output.reshape)
    return tensor.shape.length > 0 ? tensor : { ...tensor, shape: wireShape(config, output).map(() => 1) };
  const declared = modelShape(config, output);
  if (!fits(tensor.shape, declared)) {
    throw new ServingError(
      'OUTPUT_INVALID',
      `output ${quote(tensor.name)} came out as ${formatShape(tensor.shape)}, but its reshape says ${formatShape(declared)}; make them agree`,
    );
  }
  return { ...tensor, shape: convertShape(tensor.shape, declared, wireShape(config, output)) };
}
