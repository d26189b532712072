import { type Finding, throwIfAny } from '../base/findings';
import { quote } from '../base/text';
import { elementCount, formatShape, shapesAgree } from './shapes';
import { type ConfigSource, NO_SOURCE, type Report, reporterFor } from './source';
import type { ModelConfig } from './types';

/** Throws unless a complete config is consistent with itself. */
export function validateConfig(config: ModelConfig): void {
  throwIfAny(configFindings(config, NO_SOURCE, true));
}

/** Checks a config against itself. Unless `isComplete`, gaps are allowed, because the model may still fill them in. */
export function configFindings(config: ModelConfig, source: ConfigSource, isComplete: boolean): Finding[] {
  const report = reporterFor(source, source.file ? '' : `the config of model ${quote(config.name)}: `);
  const invalid: Invalid = (path, message, fix) => report('CONFIG_INVALID', path, message, fix);
  return [
    ...(isComplete ? gaps(config, invalid) : []),
    ...tensorProblems(config, 'input', invalid),
    ...tensorProblems(config, 'output', invalid),
    ...(isComplete || config.max_batch_size !== 0 ? batchingProblems(config, invalid) : []),
    ...sequenceProblems(config, invalid),
  ];
}

type Invalid = (path: string, message: string, fix: string) => ReturnType<Report>;

function* gaps(config: ModelConfig, invalid: Invalid): Generator<Finding> {
  if (config.input.length + config.output.length === 0) {
    yield invalid('', 'it has no inputs or outputs', 'declare them in config.pbtxt');
    return;
  }
  for (const kind of ['input', 'output'] as const) {
    if (config.ensemble_scheduling && config[kind].length === 0)
      yield invalid('ensemble_scheduling', `an ensemble needs at least one ${kind}`, 'declare one');
    for (const [index, { name, data_type, dims }] of config[kind].entries()) {
      const [path, tensor] = [`${kind}.${index}`, `${kind} ${quote(name)}`];
      if (data_type === 'TYPE_INVALID')
        yield invalid(path, `${tensor} has no data_type`, 'give it one, such as TYPE_FP32');
      if (dims.length === 0) yield invalid(`${path}.dims`, `${tensor} has no dims`, 'for one value, write dims: [1]');
    }
  }
}

function* tensorProblems(config: ModelConfig, kind: 'input' | 'output', invalid: Invalid): Generator<Finding> {
  const names = config[kind].map(({ name }) => name);
  for (const [index, { name, dims, reshape }] of config[kind].entries()) {
    const [path, tensor] = [`${kind}.${index}`, `${kind} ${quote(name)}`];
    if (!name) yield invalid(path, `an ${kind} has no name`, 'give it one');
    else if (names.indexOf(name) < index) yield invalid(path, `${tensor} is declared twice`, 'keep one');
    if ([...dims, ...(reshape?.shape ?? [])].some((size) => size < 1 && size !== -1))
      yield invalid(`${path}.dims`, `${tensor} has a size below 1`, 'each must be positive, or -1 for any');
    else if (reshape && dims.length > 0 && !holdSameElements(dims, reshape.shape)) {
      yield invalid(
        `${path}.reshape`,
        `${tensor} has dims ${formatShape(dims)} and reshape ${formatShape(reshape.shape)}`,
        'both must hold the same number of elements',
      );
    }
  }
}

function holdSameElements(a: readonly number[], b: readonly number[]): boolean {
  const varying = (shape: readonly number[]) => shape.filter((size) => size === -1).length;
  return elementCount(a) === elementCount(b) && varying(a) === varying(b);
}

function* batchingProblems(config: ModelConfig, invalid: Invalid): Generator<Finding> {
  const { max_batch_size, dynamic_batching, sequence_batching } = config;
  if (max_batch_size < 0)
    yield invalid('max_batch_size', `max_batch_size is ${max_batch_size}`, 'use 0 for a model that does not batch');
  const timing = dynamic_batching ?? sequence_batching?.oldest;
  const outside = timing?.preferred_batch_size.find((size) => size < 1 || size > max_batch_size);
  if (outside !== undefined) {
    yield invalid(
      `${dynamic_batching ? 'dynamic_batching' : 'sequence_batching.oldest'}.preferred_batch_size`,
      `preferred_batch_size has ${outside}`,
      `each must be from 1 to max_batch_size, which is ${max_batch_size}`,
    );
  }
  if (!dynamic_batching?.priority_levels) return;
  const { priority_levels, default_priority_level, priority_queue_policy } = dynamic_batching;
  const level = [default_priority_level, ...Object.keys(priority_queue_policy).map(Number)].find(
    (used) => used < 1 || used > priority_levels,
  );
  if (level !== undefined) {
    yield invalid(
      'dynamic_batching.priority_levels',
      `default_priority_level and the keys of priority_queue_policy must be from 1 to ${priority_levels}, got ${level}`,
      'correct it, or raise priority_levels',
    );
  }
}

function* sequenceProblems({ sequence_batching }: ModelConfig, invalid: Invalid): Generator<Finding> {
  for (const [index, { name, control }] of sequence_batching?.control_input.entries() ?? []) {
    const [only] = control;
    const [path, label] = [`sequence_batching.control_input.${index}`, `control_input ${quote(name)}`];
    if (!only || control.length > 1)
      yield invalid(path, `${label} must have exactly one control`, 'give each its own input');
    else if (only.kind === 'CONTROL_SEQUENCE_CORRID') {
      if (!/^TYPE_(U?INT(32|64)|STRING)$/.test(only.data_type))
        yield invalid(path, `${label} needs a 32-bit, 64-bit or string data_type`, 'give it one, such as TYPE_UINT64');
    } else {
      const lists = [only.int32_false_true, only.fp32_false_true, only.bool_false_true].filter(
        ({ length }) => length > 0,
      );
      if (lists.length !== 1 || lists[0]?.length !== 2)
        yield invalid(path, `${label} needs one list of two values`, 'write one such as int32_false_true: [0, 1]');
    }
  }
  for (const [index, state] of sequence_batching?.state.entries() ?? []) {
    const { input_name, output_name, data_type, dims, initial_state } = state;
    const [path, label] = [`sequence_batching.state.${index}`, `state ${quote(input_name)}`];
    if (!input_name || !output_name || data_type === 'TYPE_INVALID')
      yield invalid(path, `${label} needs an input_name, an output_name and a data_type`, 'give it all three');
    if (initial_state.some((initial) => initial.data_type !== data_type || !shapesAgree(initial.dims, dims)))
      yield invalid(
        path,
        `${label} is ${data_type} ${formatShape(dims)}, and its initial_state must be so too`,
        'make them agree',
      );
  }
}
