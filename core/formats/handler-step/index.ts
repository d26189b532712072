import type { TensorFormat } from '../../model/format';
import { withConfigAsWritten } from '../../model/inspect-versions';
import { withSettingsChecked } from '../../model/step-parameters';
import { handlerStepSettingsOf } from './settings';

/** The step through which a pipeline calls a model that takes HTTP bodies. That model is in a subfolder. */
export const handlerStep = {
  takes: 'tensors',
  backend: 'smserve_handler',
  adapter: { runsIn: 'node', packages: [] },
  platforms: [],
  modelFiles: [],
  parameters: 'any',
  optionalFields: [],
  gpu: 'never',
  isEngine: false,
  runsCode: false,
  awsContainer: undefined,
  imageBackend: undefined,
  sampleInput: 'values',
  inspect: (files, model) => withSettingsChecked(withConfigAsWritten(files, model), handlerStepSettingsOf),
} as const satisfies TensorFormat;
