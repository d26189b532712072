import { ServingError } from '../../core/base/errors';
import { firstDuplicate, quote, suggest } from '../../core/base/text';
import { allows } from '../../core/config/pipeline';
import { convertShape, elementCount, formatShape, modelShape, wireShape } from '../../core/config/shapes';
import { type ModelConfig, stateOutputsOf, type TensorConfig } from '../../core/config/types';
import { datatypeOf } from '../tensors/datatypes';
import { type ModelRequest, withTensors } from '../tensors/inference';
import { type RawTensor, reshaped, sizeOf } from '../tensors/tensor';

const MAX_EMPTY_SHAPE_PRODUCT = 2 ** 24;

function namesOf(tensors: readonly { name: string }[]): string[] {
  return tensors.map((tensor) => tensor.name);
}

function fits(shape: readonly number[], declared: readonly number[]): boolean {
  return shape.length === declared.length && declared.every((size, axis) => size === -1 || size === shape[axis]);
}

/** Formats a tensor's declaration for an error message, such as "FP32 [batch, 3]". */
function describe(config: ModelConfig, tensor: TensorConfig): string {
  const sizes = config.max_batch_size > 0 ? ['batch', ...tensor.dims] : tensor.dims;
  return `${datatypeOf(tensor.data_type)} [${sizes.join(', ')}]`;
}

/** Returns a request's batch size. A request to a model that does not batch counts as one row. */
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
  if (datatype !== datatypeOf(input.data_type) && !allows(config, 'anyType', 'input', name))
    throw new ServingError('INPUT_DATATYPE', mismatch());
  const declared = wireShape(config, input);
  if (!fits(shape, declared) && !allows(config, 'anyShape', 'input', name)) {
    const hint = fits([1, ...shape], declared) ? `; for one row, send the shape ${formatShape([1, ...shape])}` : '';
    throw new ServingError('INPUT_SHAPE', mismatch() + hint);
  }
  // A non-empty tensor's shape is bounded by the size of the body, but an empty one could declare any dimensions.
  if (sizeOf(tensor) === 0 && elementCount(shape.map((size) => size || 1)) > MAX_EMPTY_SHAPE_PRODUCT)
    throw new ServingError(
      'INPUT_SHAPE',
      `${mismatch()}; the other sizes of an empty tensor may multiply to ${MAX_EMPTY_SHAPE_PRODUCT}`,
    );
  return input.reshape ? reshaped(tensor, convertShape(shape, declared, modelShape(config, input))) : tensor;
}

function checkRows({ name, max_batch_size }: ModelConfig, [first, ...others]: readonly RawTensor[]): void {
  if (!first) return;
  const rows = first.shape[0] ?? 0;
  if (rows < 1 || rows > max_batch_size) {
    throw new ServingError(
      'INPUT_SHAPE',
      `model ${quote(name)} takes 1 to ${max_batch_size} rows in a request, got ${rows} in input ${quote(first.name)}; ${rows < 1 ? 'send at least one' : 'send fewer, or raise max_batch_size in its config.pbtxt'}`,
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

/** Describes how an output differs from its declaration in the model's config, or returns undefined if it matches. */
export function describeConfigMismatch(config: ModelConfig, { name, datatype, shape }: RawTensor): string | undefined {
  const output = config.output.find((candidate) => candidate.name === name);
  if (!output || (datatype === datatypeOf(output.data_type) && fits(shape, wireShape(config, output))))
    return undefined;
  return `model ${quote(config.name)} returned ${quote(name)} as ${datatype} ${formatShape(shape)}, but its config says ${describe(config, output)}`;
}

/**
 * Picks the requested outputs from a model's response, and undoes any reshape. As in Triton, a model's code may omit an
 * output or deviate from its declared shape, because working repositories rely on both.
 */
export function selectOutputs(
  config: ModelConfig,
  requested: readonly string[],
  tensors: readonly RawTensor[],
): RawTensor[] {
  const selected: RawTensor[] = [];
  for (const name of requested) {
    const tensor = tensors.find((candidate) => candidate.name === name);
    if (tensor) selected.push(toWireShape(config, tensor));
  }
  if (selected.length > 0) return selected;

  const declared = [...namesOf(config.output), ...stateOutputsOf(config)];
  const undeclared = tensors.find((tensor) => !declared.includes(tensor.name));
  if (undeclared) {
    throw new ServingError(
      'OUTPUT_INVALID',
      `it returned ${quote(undeclared.name)}, which is not an output in its config; ${suggest(undeclared.name, declared)}`,
    );
  }
  return selected;
}

function toWireShape(config: ModelConfig, tensor: RawTensor): RawTensor {
  const output = config.output.find((candidate) => candidate.name === tensor.name);
  if (!output) return tensor;
  // A config cannot declare a scalar, so a scalar output is given its declared rank with one element.
  if (!output.reshape)
    return tensor.shape.length > 0
      ? tensor
      : reshaped(
          tensor,
          wireShape(config, output).map(() => 1),
        );
  const declared = modelShape(config, output);
  if (!fits(tensor.shape, declared)) {
    throw new ServingError(
      'OUTPUT_INVALID',
      `output ${quote(tensor.name)} came out as ${formatShape(tensor.shape)}, but its reshape says ${formatShape(declared)}; make them agree`,
    );
  }
  return reshaped(tensor, convertShape(tensor.shape, declared, wireShape(config, output)));
}
