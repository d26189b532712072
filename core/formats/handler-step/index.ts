import { BUILT_IN_STEP, withSettingsChecked } from '../../model/built-in-step';
import type { TensorFormat } from '../../model/format';
import { withConfigAsWritten } from '../../model/inspect-versions';
import { handlerStepSettingsOf } from './settings';

/** The step through which a pipeline calls a model that takes HTTP bodies. That model is in a subfolder. */
export const handlerStep = {
  ...BUILT_IN_STEP,
  backend: 'smserve_handler',
  adapter: { runsIn: 'node', packages: [] },
  modelFiles: [],
  imageBackend: undefined,
  sampleInput: 'values',
  inspect: (files, model) => withSettingsChecked(withConfigAsWritten(files, model), handlerStepSettingsOf),
} as const satisfies TensorFormat;
