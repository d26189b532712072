import { invalidConfig } from '../../base/errors';
import type { ModelConfig } from '../../config/types';
import { StepParameters } from '../../model/step-parameters';

/** A JSON list of the classes' names, in the step's version folder. */
export const LABELS_FILE = 'labels.json';

export const DEFAULT_K = 5;

export interface TopKSettings {
  readonly k: number;
  readonly softmax: boolean;
  /** Whether each row is a candidate with one score, in place of an example with a score for each class. */
  readonly acrossRows: boolean;
  /** Where the names come from: an input of the request, the step's file, or nowhere. */
  readonly labels?: 'input' | 'file';
}

export function topKSettingsOf(config: ModelConfig): TopKSettings {
  const parameters = new StepParameters(config, ['k', 'softmax', 'across_rows']);
  const has = (kind: 'input' | 'output', name: string) => config[kind].some((tensor) => tensor.name === name);
  if (!has('input', 'scores') || config.output.some(({ name }) => !['labels', 'scores', 'indices'].includes(name)))
    throw invalidConfig('the top-k step takes scores, and gives any of labels, scores and indices; declare those');
  return {
    k: parameters.count('k') ?? DEFAULT_K,
    softmax: parameters.flag('softmax'),
    acrossRows: parameters.flag('across_rows'),
    labels: has('input', 'labels') ? 'input' : has('output', 'labels') ? 'file' : undefined,
  };
}
