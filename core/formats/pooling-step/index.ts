import { BUILT_IN_STEP, withSettingsChecked } from '../../model/built-in-step';
import type { TensorFormat } from '../../model/format';
import { withConfigAsWritten } from '../../model/inspect-versions';
import { poolingSettingsOf } from './settings';

/** The built-in step that makes one embedding of a text's token embeddings. */
export const poolingStep = {
  ...BUILT_IN_STEP,
  backend: 'smserve_pooling',
  adapter: { runsIn: 'node', packages: [] },
  modelFiles: [],
  imageBackend: undefined,
  sampleInput: 'values',
  inspect: (files, model) => withSettingsChecked(withConfigAsWritten(files, model), poolingSettingsOf),
} as const satisfies TensorFormat;
