import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { plural } from '../../core/base/text';
import { formatShape } from '../../core/config/shapes';
import { LABELS_FILE, topKSettingsOf } from '../../core/formats/top-k-step/settings';
import { InputError, type StepRequest, type TensorRecord, tensor } from '../step';
import type { Backend } from './backend';
import { numbersOf } from './numbers';
import { loadBuiltInStep } from './step-model';

/** Loads the `smserve_top_k` step, which gives the highest scores with their indices and labels, best first. */
export const loadTopK: Backend = (spec) => {
  const { k, softmax, acrossRows, labels } = topKSettingsOf(spec.config);
  const fromFile: string[] | undefined =
    labels === 'file' ? JSON.parse(readFileSync(join(spec.versionDirectory, LABELS_FILE), 'utf8')) : undefined;

  const run = ({ inputs }: StepRequest): TensorRecord => {
    const source = inputs.get('scores');
    const values = numbersOf(source);
    const [rows = 0, count = 0] = acrossRows ? [1, values.length] : source.shape;
    const names = labels === 'input' ? inputs.get('labels', 'BYTES').data : fromFile;
    if (names && names.length !== count) {
      const mismatch = `the scores are ${formatShape(source.shape)}, but there are ${plural(names.length, 'label')}`;
      throw fromFile ? new Error(mismatch) : new InputError(mismatch);
    }

    const best = Array.from({ length: rows }, (_, row) => {
      const own = values.subarray(row * count, (row + 1) * count);
      const scores = softmax ? softmaxOf(own) : own;
      return highest(own, k).map((index) => ({ index, score: scores[index] ?? 0 }));
    }).flat();
    const shape = [...(acrossRows ? [] : [rows]), Math.min(k, count)];
    return {
      ...(names && {
        labels: tensor(
          'BYTES',
          shape,
          best.map(({ index }) => names[index] ?? ''),
        ),
      }),
      scores: tensor(
        'FP32',
        shape,
        best.map(({ score }) => score),
      ),
      indices: tensor(
        'INT64',
        shape,
        best.map(({ index }) => index),
      ),
    };
  };
  return loadBuiltInStep(run, spec);
};

/** Of equal scores the earlier comes first, and NaN comes last. */
function highest(scores: Float32Array | Float64Array, k: number): number[] {
  const keys = scores.map((score) => (Number.isNaN(score) ? Number.NEGATIVE_INFINITY : score));
  return [...keys.keys()].sort((a, b) => (keys[b] ?? 0) - (keys[a] ?? 0) || a - b).slice(0, k);
}

function softmaxOf(scores: ArrayLike<number>): Float64Array {
  const wide = Float64Array.from(scores);
  const largest = wide.reduce((most, score) => Math.max(most, score), Number.NEGATIVE_INFINITY);
  const powers = wide.map((score) => Math.exp(score - largest));
  const total = powers.reduce((sum, power) => sum + power, 0);
  return powers.map((power) => power / total);
}
