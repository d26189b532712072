import { BUILT_IN_STEP, withSettingsChecked } from '../../model/built-in-step';
import type { TensorFormat } from '../../model/format';
import { withConfigAsWritten } from '../../model/inspect-versions';
import { imageSettingsOf } from './settings';

/** The built-in step that decodes, resizes and normalises an image. */
export const imageStep = {
  ...BUILT_IN_STEP,
  backend: 'smserve_image',
  adapter: { runsIn: 'node', packages: ['sharp'] },
  modelFiles: [],
  imageBackend: { name: 'steps' },
  sampleInput: 'image',
  inspect: (files, model) => withSettingsChecked(withConfigAsWritten(files, model), imageSettingsOf),
} as const satisfies TensorFormat;
