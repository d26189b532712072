import type { TensorFormat } from './format';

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
