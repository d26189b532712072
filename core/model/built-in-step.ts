import { ServingError } from '../base/errors';
import { finding, isError } from '../base/findings';
import type { ModelConfig } from '../config/types';
import type { ModelDescription } from './description';
import type { TensorFormat } from './format';
import { withFindings } from './inspect-versions';

/** What the built-in steps have in common: our own code runs them on the CPU, and each checks its own parameters. */
export const BUILT_IN_STEP = {
  takes: 'tensors',
  platforms: [],
  parameters: 'any',
  optionalFields: [],
  gpu: 'never',
  isEngine: false,
  runsCode: false,
  awsContainer: undefined,
} as const satisfies Partial<TensorFormat>;

/** Reads a step's settings as its worker will, so that a mistake in them is found before it loads. */
export function withSettingsChecked(model: ModelDescription, read: (config: ModelConfig) => unknown): ModelDescription {
  if (model.findings.some(isError)) return model;
  try {
    read(model.config);
    return model;
  } catch (error) {
    if (!(error instanceof ServingError)) throw error;
    const [cause = '', fix = 'correct it'] = error.message.split(/; (.*)/s);
    return withFindings(model, [finding('CONFIG_INVALID', { file: model.source.file }, cause, fix)]);
  }
}
