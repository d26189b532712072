import type { ModelConfig, TensorConfig } from './types';

export function formatShape(shape: readonly number[]): string {
  return `[${shape.join(', ')}]`;
}

export function elementCount(shape: readonly number[]): number {
  let count = 1;
  for (const size of shape) count *= size;
  return count;
}

/** The full shape of a tensor as clients see it, with -1 for the batch dimension and for any other dynamic one. */
export function wireShape(config: ModelConfig, tensor: TensorConfig): readonly number[] {
  return config.max_batch_size > 0 ? [-1, ...tensor.dims] : tensor.dims;
}

/**
 * The full shape of a tensor as the model sees it, which differs from the clients' where the config has a `reshape`.
 */
export function modelShape(config: ModelConfig, tensor: TensorConfig): readonly number[] {
  return wireShape(config, { ...tensor, dims: tensor.reshape?.shape ?? tensor.dims });
}

/** Whether one tensor could have both shapes, where -1 stands for any size. */
export function shapesAgree(a: readonly number[], b: readonly number[]): boolean {
  return a.length === b.length && a.every((size, axis) => size === b[axis] || size === -1 || b[axis] === -1);
}

/** Adds or removes a batch dimension of 1, as Triton does between ensemble steps of which only one batches. */
export function adaptBatching(
  shape: readonly number[],
  hasRows: boolean,
  needsRows: boolean,
  dims: readonly number[],
): readonly number[] {
  if (hasRows === needsRows) return shape;
  if (needsRows) return shapesAgree(shape, dims) ? [1, ...shape] : shape;
  return shape[0] === 1 && !shapesAgree(shape, dims) ? shape.slice(1) : shape;
}

/** Converts an actual shape from one declared form to another. The dynamic dimensions keep their order. */
export function convertShape(shape: readonly number[], from: readonly number[], to: readonly number[]): number[] {
  const varying = shape.filter((_size, axis) => from[axis] === -1);
  return to.map((size) => (size === -1 ? (varying.shift() ?? 1) : size));
}
