import type { TensorFormat } from '../../model/format';
import { withConfigAsWritten } from '../../model/inspect-versions';

/** Triton's backend for testing, which copies each input to an output. */
export const identity = {
  takes: 'tensors',
  backend: 'identity',
  adapter: { runsIn: 'node', packages: [] },
  platforms: [],
  modelFiles: [],
  parameters: ['execute_delay_ms'],
  optionalFields: [],
  gpu: 'never',
  isEngine: false,
  runsCode: false,
  awsContainer: 'triton',
  imageBackend: undefined,
  sampleInput: 'values',
  inspect: withConfigAsWritten,
} as const satisfies TensorFormat;
