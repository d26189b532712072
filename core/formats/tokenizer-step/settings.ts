import { invalidConfig } from '../../base/errors';
import { failWith } from '../../base/findings';
import { quote, suggest } from '../../base/text';
import { allows } from '../../config/pipeline';
import { formatShape, modelShape } from '../../config/shapes';
import type { ModelConfig } from '../../config/types';
import type { ModelFiles } from '../../files/model-files';
import { StepParameters } from '../../model/step-parameters';

export const TOKENIZER_OUTPUTS = ['input_ids', 'attention_mask', 'token_type_ids'] as const;

export type TokenizerOutput = (typeof TOKENIZER_OUTPUTS)[number];

export interface TokenizerSettings {
  readonly input: string;
  /** The input that holds the second text of each pair, if there is one. */
  readonly pairInput?: string;
  /** Whether the first dimension of the input counts rows, each of which must give one row of tokens. */
  readonly isBatched: boolean;
  readonly fixedLength?: number;
  readonly maxLength?: number;
}

export function tokenizerSettingsOf(config: ModelConfig): TokenizerSettings {
  const [input, pairInput, ...more] = config.input;
  const takesTexts = config.input.every(({ data_type }) => data_type === 'TYPE_STRING');
  if (!input || !takesTexts || more.length > 0 || config.output.length === 0) {
    throw invalidConfig(
      `the tokenizer step takes one TYPE_STRING input, or two for pairs, and gives any of ${TOKENIZER_OUTPUTS.join(', ')}`,
    );
  }
  const length = config.output[0]?.dims.at(-1) ?? -1;
  for (const output of config.output) {
    const label = `output ${quote(output.name)}`;
    if (!TOKENIZER_OUTPUTS.some((name) => name === output.name))
      throw invalidConfig(`the tokenizer step has no ${label}; ${suggest(output.name, TOKENIZER_OUTPUTS)}`);
    if (!['TYPE_INT32', 'TYPE_INT64'].includes(output.data_type)) {
      throw invalidConfig(`${label} is ${output.data_type}; make it TYPE_INT64 or TYPE_INT32`);
    }
    const shape = modelShape(config, output);
    if (shape.length !== 2 || shape[1] !== length) {
      throw invalidConfig(
        `${label} has the shape ${formatShape(shape)}; every output must be [texts, tokens], with the same number of tokens`,
      );
    }
  }
  const parameters = new StepParameters(config, ['max_length']);
  const [maxLength, fixedLength] = [parameters.count('max_length'), length > 0 ? length : undefined];
  if (fixedLength && maxLength && maxLength > fixedLength)
    throw parameters.invalid('max_length', `at most ${fixedLength}, the outputs' length`);
  const isBatched = config.max_batch_size > 0 || allows(config, 'anyShape', 'input', input.name);
  return { input: input.name, pairInput: pairInput?.name, isBatched, fixedLength, maxLength };
}

/** The folder of a tokenizer has several JSON files, and only one of them holds the vocabulary and its rules. */
export function assertTokenizer(files: ModelFiles, file: string): undefined {
  const text = files.readText(file);
  if (/"model"\s*:\s*\{/.test(text) && text.trimEnd().endsWith('}')) return;
  failWith(
    'FILE_WRONG_KIND',
    { file },
    'this is not a tokenizer',
    'use the tokenizer.json that save_pretrained() writes',
  );
}
