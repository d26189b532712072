import { formatShape } from '../../core/config/shapes';
import { POOLING_TENSORS, poolingSettingsOf } from '../../core/formats/pooling-step/settings';
import { InputError, type StepRequest, type TensorRecord, tensor } from '../step';
import type { Backend } from './backend';
import { numbersOf } from './numbers';
import { loadBuiltInStep } from './step-model';

/** The smallest divisors, which are those of sentence-transformers, so that an empty text gives zeros and not NaN. */
const MINIMUM = { weight: 1e-9, norm: 1e-12 };

/** Loads the `smserve_pooling` step, which turns [texts, tokens, width] into [texts, width]. */
export const loadPooling: Backend = (spec) => {
  const { mode, normalize } = poolingSettingsOf(spec.config);
  const run = ({ inputs }: StepRequest): TensorRecord => {
    const source = inputs.get(POOLING_TENSORS.tokens);
    const mask = mode === 'mean' ? inputs.get(POOLING_TENSORS.mask) : undefined;
    const [rows = 0, tokens = 0, width = 0] = source.shape;
    if (mask && mask.shape.join() !== [rows, tokens].join())
      throw new InputError(
        `the mask is ${formatShape(mask.shape)}, but the embeddings are ${formatShape(source.shape)}`,
      );

    const [values, weights] = [numbersOf(source), mask && numbersOf(mask)];
    const pooled = new Float32Array(rows * width);
    for (let row = 0; row < rows; row++) {
      const own = values.subarray(row * tokens * width);
      const vector = weights
        ? meanOf(own, weights.subarray(row * tokens, (row + 1) * tokens), width)
        : Float64Array.from(own.subarray(0, width));
      pooled.set(normalize ? ofUnitLength(vector) : vector, row * width);
    }
    return { [POOLING_TENSORS.embedding]: tensor('FP32', [rows, width], pooled) };
  };
  return loadBuiltInStep(run, spec);
};

function meanOf(values: ArrayLike<number>, weights: ArrayLike<number>, width: number): Float64Array {
  const sums = new Float64Array(width);
  let total = 0;
  for (let token = 0; token < weights.length; token++) {
    const weight = weights[token] ?? 0;
    if (weight === 0) continue;
    total += weight;
    const start = token * width;
    for (let column = 0; column < width; column++)
      (sums[column] as number) += weight * (values[start + column] as number);
  }
  return divide(sums, Math.max(total, MINIMUM.weight));
}

function ofUnitLength(vector: Float64Array): Float64Array {
  let squares = 0;
  for (const value of vector) squares += value * value;
  return divide(vector, Math.max(Math.sqrt(squares), MINIMUM.norm));
}

function divide(vector: Float64Array, divisor: number): Float64Array {
  for (let index = 0; index < vector.length; index++) (vector[index] as number) /= divisor;
  return vector;
}
