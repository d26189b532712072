import type { TensorFormat } from '../../model/format';
import { inspectVersions } from '../../model/inspect-versions';
import { withSettingsChecked } from '../../model/step-parameters';
import { assertTokenizer, tokenizerSettingsOf } from './settings';

/** The built-in step that runs a Hugging Face `tokenizer.json`. */
export const tokenizerStep = {
  takes: 'tensors',
  backend: 'smserve_tokenizer',
  adapter: { runsIn: 'node', packages: ['tokenizers'] },
  platforms: [],
  modelFiles: ['tokenizer.json'],
  needsConfig: true,
  parameters: 'any',
  optionalFields: [],
  gpu: 'never',
  isEngine: false,
  runsCode: false,
  awsContainer: undefined,
  imageBackend: { name: 'steps' },
  sampleInput: 'text',
  inspect: (files, model) =>
    withSettingsChecked(
      inspectVersions(files, model, { readFacts: (file) => assertTokenizer(files, file) }),
      tokenizerSettingsOf,
    ),
} as const satisfies TensorFormat;
