import { BUILT_IN_STEP, withSettingsChecked } from '../../model/built-in-step';
import type { TensorFormat } from '../../model/format';
import { withConfigAsWritten } from '../../model/inspect-versions';
import { topKSettingsOf } from './settings';

/** The built-in step that picks the highest scores, and names them. */
export const topKStep = {
  ...BUILT_IN_STEP,
  backend: 'smserve_top_k',
  adapter: { runsIn: 'node', packages: [] },
  modelFiles: [],
  imageBackend: undefined,
  sampleInput: 'values',
  inspect: (files, model) => withSettingsChecked(withConfigAsWritten(files, model), topKSettingsOf),
} as const satisfies TensorFormat;
