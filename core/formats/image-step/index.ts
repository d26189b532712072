import type { TensorFormat } from '../../model/format';
import { withConfigAsWritten } from '../../model/inspect-versions';
import { withSettingsChecked } from '../../model/step-parameters';
import { imageSettingsOf } from './settings';

/** The built-in step that decodes, resizes and normalises an image. */
export const imageStep = {
  takes: 'tensors',
  backend: 'smserve_image',
  adapter: { runsIn: 'node', packages: ['sharp'] },
  platforms: [],
  modelFiles: [],
  parameters: 'any',
  optionalFields: [],
  gpu: 'never',
  isEngine: false,
  runsCode: false,
  awsContainer: undefined,
  imageBackend: { name: 'steps' },
  sampleInput: 'image',
  inspect: (files, model) => withSettingsChecked(withConfigAsWritten(files, model), imageSettingsOf),
} as const satisfies TensorFormat;
