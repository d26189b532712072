import { BUILT_IN_STEP, withSettingsChecked } from '../../model/built-in-step';
import type { TensorFormat } from '../../model/format';
import { inspectVersions } from '../../model/inspect-versions';
import { assertTokenizer, tokenizerSettingsOf } from './settings';

/** The built-in step that runs a Hugging Face `tokenizer.json`. */
export const tokenizerStep = {
  ...BUILT_IN_STEP,
  backend: 'smserve_tokenizer',
  adapter: { runsIn: 'node', packages: ['tokenizers'] },
  modelFiles: ['tokenizer.json'],
  needsConfig: true,
  imageBackend: { name: 'steps' },
  sampleInput: 'text',
  inspect: (files, model) =>
    withSettingsChecked(
      inspectVersions(files, model, { readFacts: (file) => assertTokenizer(files, file) }),
      tokenizerSettingsOf,
    ),
} as const satisfies TensorFormat;
