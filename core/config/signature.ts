import { invalidConfig } from '../errors';
import { quote, suggest } from '../text';
import { configFrom } from './parse';
import { formatShape, modelShape, shapesAgree } from './shapes';
import { type ConfigDataType, type ModelConfig, stateOutputsOf, suppliedInputsOf, type TensorConfig } from './types';

/** The batch size that Triton gives a model that can batch and has no config. */
const DERIVED_MAX_BATCH_SIZE = 4;

export interface TensorSignature {
  readonly name: string;
  readonly dataType: ConfigDataType;
  /** -1 for a size that may vary. Empty for a scalar, and for an unknown rank. */
  readonly shape: readonly number[];
}

/** The tensors that a model file declares. */
export interface Signature {
  readonly input: readonly TensorSignature[];
  readonly output: readonly TensorSignature[];
}

/** Fills in the tensors that a config leaves out, as Triton does, and checks those that it declares. */
export function completeConfig(config: ModelConfig, signature: Signature): ModelConfig {
  const isComplete = (tensors: readonly TensorConfig[]) => tensors.length > 0 && !tensors.some(hasGaps);
  const complete = isComplete(config.input) && isComplete(config.output) ? config : derive(config, signature);
  for (const kind of ['input', 'output'] as const) {
    for (const tensor of complete[kind]) checkTensor(complete, kind, tensor, signature[kind]);
  }
  const missing = signature.input.find(({ name }) => !declaredInputs(complete).includes(name));
  if (missing)
    throw invalidConfig(`the model file needs input ${quote(missing.name)}, which the config does not declare; add it`);
  return complete;
}

function declaredInputs(config: ModelConfig): string[] {
  return [...config.input.map((input) => input.name), ...suppliedInputsOf(config)];
}

function hasGaps({ data_type, dims }: TensorConfig): boolean {
  return data_type === 'TYPE_INVALID' || dims.length === 0;
}

function derive(config: ModelConfig, signature: Signature): ModelConfig {
  const canBatch = [...signature.input, ...signature.output].every(({ shape }) => shape[0] === -1);
  const declaresNothing = config.input.length + config.output.length === 0;
  const maxBatchSize = config.max_batch_size || (canBatch && declaresNothing ? DERIVED_MAX_BATCH_SIZE : 0);
  const hidden = [...suppliedInputsOf(config), ...stateOutputsOf(config)];
  const fromFile = ({ name, dataType, shape }: TensorSignature) => {
    const dims = maxBatchSize > 0 ? shape.slice(1) : shape;
    return { name, data_type: dataType, ...(dims.length > 0 ? { dims } : { dims: [1], reshape: {} }) };
  };
  const tensorsOf = (kind: 'input' | 'output') => {
    const derived = signature[kind].filter(({ name }) => !hidden.includes(name)).map(fromFile);
    const filled = (tensor: TensorConfig) => ({
      ...tensor,
      ...derived.find(({ name }) => hasGaps(tensor) && name === tensor.name),
    });
    return config[kind].length > 0 ? config[kind].map(filled) : derived;
  };
  return configFrom({
    ...config,
    max_batch_size: maxBatchSize,
    input: tensorsOf('input'),
    output: tensorsOf('output'),
    dynamic_batching: config.dynamic_batching ?? (maxBatchSize > 1 && !config.sequence_batching ? {} : undefined),
  });
}

function checkTensor(
  config: ModelConfig,
  kind: string,
  tensor: TensorConfig,
  actuals: readonly TensorSignature[],
): void {
  const label = `${kind} ${quote(tensor.name)}`;
  const actual = actuals.find(({ name }) => name === tensor.name);
  if (!actual) {
    const names = actuals.map(({ name }) => name);
    throw invalidConfig(
      `the config declares ${label}, which the model file does not have; ${suggest(tensor.name, names)}`,
    );
  }
  const actualType = actual.dataType;
  if (tensor.data_type !== actualType) {
    throw invalidConfig(
      `${label} is ${tensor.data_type} in the config, but ${actualType} in the model file; correct data_type`,
    );
  }
  if (actual.shape.length === 0) return;
  const declared = modelShape(config, tensor);
  const batchSizeIsFixed = config.max_batch_size > 1 && actual.shape[0] !== -1;
  if (batchSizeIsFixed || !shapesAgree(declared, actual.shape)) {
    const fix = batchSizeIsFixed ? 'set max_batch_size: 0 and give the whole shape in dims' : 'correct dims';
    const batchNote = config.max_batch_size > 0 ? ' (the batch, then dims)' : '';
    throw invalidConfig(
      `${label} is ${formatShape(declared)} in the config${batchNote}, but ${formatShape(actual.shape)} in the model file; ${fix}`,
    );
  }
}
