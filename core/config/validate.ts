import { ServingError } from '../errors';
import { firstDuplicate, quote } from '../text';
import { elementCount, formatShape, shapesAgree } from './shapes';
import type { ModelConfig, TensorConfig } from './types';

/** Checks a config against itself. Call it on a complete one: before that, a backend may still fill the gaps. */
export function validateConfig(config: ModelConfig): void {
  const [problem] = [
    ...tensorProblems(config, 'input', config.input),
    ...tensorProblems(config, 'output', config.output),
    ...batchingProblems(config),
    ...sequenceProblems(config),
  ];
  if (problem) throw new ServingError('CONFIG_INVALID', `the config of model ${quote(config.name)}: ${problem}`);
}

function* tensorProblems(config: ModelConfig, kind: string, tensors: readonly TensorConfig[]): Generator<string> {
  const repeated = firstDuplicate(tensors.map((tensor) => tensor.name));
  if (repeated !== undefined) yield `${kind} ${quote(repeated)} is declared twice; keep one`;
  for (const { name, data_type, dims, reshape } of tensors) {
    const tensor = `${kind} ${quote(name)}`;
    if (!name) yield `an ${kind} has no name; give it one`;
    if (data_type === 'TYPE_INVALID') yield `${tensor} has no data_type; give it one, such as TYPE_FP32`;
    if (dims.length === 0) yield `${tensor} has no dims; for one value, write dims: [1]`;
    if ([...dims, ...(reshape?.shape ?? [])].some((size) => size < 1 && size !== -1)) {
      yield `${tensor} has a size below 1; each must be positive, or -1 for any`;
    }
    if (reshape && !holdSameElements(dims, reshape.shape)) {
      yield `${tensor} has dims ${formatShape(dims)} and reshape ${formatShape(reshape.shape)}; ` +
        'both must hold the same number of elements';
    }
  }
  if (config.input.length + config.output.length === 0)
    yield 'it has no inputs or outputs; declare them in config.pbtxt';
  if (config.ensemble_scheduling && tensors.length === 0) yield `an ensemble needs at least one ${kind}`;
}

function holdSameElements(a: readonly number[], b: readonly number[]): boolean {
  const varying = (shape: readonly number[]) => shape.filter((size) => size === -1).length;
  return elementCount(a) === elementCount(b) && varying(a) === varying(b);
}

function* batchingProblems({ max_batch_size, dynamic_batching, sequence_batching }: ModelConfig): Generator<string> {
  if (max_batch_size < 0) yield `max_batch_size is ${max_batch_size}; use 0 for a model that does not batch`;
  const timing = dynamic_batching ?? sequence_batching?.oldest;
  const outside = timing?.preferred_batch_size.find((size) => size < 1 || size > max_batch_size);
  if (outside !== undefined) {
    yield `preferred_batch_size has ${outside}; each must be from 1 to max_batch_size, which is ${max_batch_size}`;
  }
  if (!dynamic_batching?.priority_levels) return;
  const { priority_levels, default_priority_level, priority_queue_policy } = dynamic_batching;
  const level = [default_priority_level, ...Object.keys(priority_queue_policy).map(Number)].find(
    (used) => used < 1 || used > priority_levels,
  );
  if (level !== undefined) {
    yield `default_priority_level and the keys of priority_queue_policy must be from 1 to ${priority_levels}, got ${level}`;
  }
}

function* sequenceProblems({ sequence_batching }: ModelConfig): Generator<string> {
  for (const { name, control } of sequence_batching?.control_input ?? []) {
    const [only] = control;
    const label = `control_input ${quote(name)}`;
    if (!only || control.length > 1) yield `${label} must have exactly one control`;
    else if (only.kind === 'CONTROL_SEQUENCE_CORRID') {
      if (!/^TYPE_(U?INT(32|64)|STRING)$/.test(only.data_type))
        yield `${label} needs a 32-bit, 64-bit or string data_type`;
    } else {
      const lists = [only.int32_false_true, only.fp32_false_true, only.bool_false_true].filter(
        (list) => list.length > 0,
      );
      if (lists.length !== 1 || lists[0]?.length !== 2)
        yield `${label} needs one list of two values, such as int32_false_true: [0, 1]`;
    }
  }
  for (const { input_name, output_name, data_type, dims, initial_state } of sequence_batching?.state ?? []) {
    const label = `state ${quote(input_name)}`;
    if (!input_name || !output_name || data_type === 'TYPE_INVALID')
      yield `${label} needs an input_name, an output_name and a data_type`;
    if (initial_state.some((initial) => initial.data_type !== data_type || !shapesAgree(initial.dims, dims))) {
      yield `${label} is ${data_type} ${formatShape(dims)}, and its initial_state must be so too`;
    }
  }
}
