import type { TensorFormat } from '../../model/format';
import { withConfigAsWritten } from '../../model/inspect-versions';

/** A pipeline of other models of the archive, wired together by its config's `ensemble_scheduling`. */
export const ensemble = {
  takes: 'tensors',
  backend: 'ensemble',
  adapter: { runsIn: 'front' },
  platforms: [{ name: 'ensemble' }],
  modelFiles: [],
  parameters: [],
  optionalFields: ['model_transaction_policy.decoupled', 'sequence_batching.iterative_sequence'],
  gpu: 'never',
  isEngine: false,
  runsCode: false,
  awsContainer: 'triton',
  imageBackend: undefined,
  sampleInput: 'values',
  inspect: withConfigAsWritten,
} as const satisfies TensorFormat;
