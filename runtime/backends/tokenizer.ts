import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { invalidConfig, messageOf } from '../../core/base/errors';
import { decodeText, quote, suggest } from '../../core/base/text';
import { formatShape, modelShape } from '../../core/config/shapes';
import type { ModelConfig } from '../../core/config/types';
import { type StepRequest, type TensorRecord, tensor, texts } from '../step';
import type { Backend } from './backend';
import { requirePackage } from './packages';
import { loadStep } from './step-model';
import { StepParameters } from './step-parameters';

// The part of the `tokenizers` package that we use. Declaring it here keeps its 64 MB out of a development install.
interface Encoding {
  getIds(): number[];
  getAttentionMask(): number[];
  getTypeIds(): number[];
}

interface Tokenizer {
  encodeBatch(texts: string[]): Promise<Encoding[]>;
  setTruncation(maxLength: number, options: { direction: string }): void;
  disablePadding(): void;
  tokenToId(token: string): number | null;
}

interface TokenizerFile {
  readonly truncation?: { readonly max_length?: number; readonly direction?: string } | null;
  readonly padding?: { readonly pad_id?: number; readonly direction?: string } | null;
}

const DEFAULT_MAX_LENGTH = 512;
const PAD_TOKENS = ['[PAD]', '<pad>', '<|endoftext|>'];

const OUTPUTS = new Map<string, (encoding: Encoding) => number[]>([
  ['input_ids', (encoding) => encoding.getIds()],
  ['attention_mask', (encoding) => encoding.getAttentionMask()],
  ['token_type_ids', (encoding) => encoding.getTypeIds()],
]);

/** Loads the `smserve_tokenizer` step, which turns texts into padded token ids with a Hugging Face `tokenizer.json`. */
export const loadTokenizer: Backend = (spec) => {
  const { config } = spec;
  const { input, fixedLength } = checkTensors(config);
  const parameters = new StepParameters(config, ['max_length']);
  const library = requirePackage<{ Tokenizer: { fromString(json: string): Tokenizer } }>(spec, 'tokenizers');
  const { tokenizer, file } = openTokenizer(spec.file, (json) => library.Tokenizer.fromString(json));

  const maxLength = parameters.count('max_length') ?? fixedLength ?? file.truncation?.max_length ?? DEFAULT_MAX_LENGTH;
  if (fixedLength && maxLength > fixedLength)
    throw parameters.invalid('max_length', `at most ${fixedLength}, the outputs' length`);
  tokenizer.setTruncation(maxLength, { direction: (file.truncation?.direction ?? 'right').toLowerCase() });
  // The outputs' dims decide the padded length, so any padding that was saved in the file is turned off.
  tokenizer.disablePadding();
  const padId =
    file.padding?.pad_id ?? PAD_TOKENS.map((token) => tokenizer.tokenToId(token)).find((id) => id != null) ?? 0;
  const padsLeft = file.padding?.direction === 'Left';

  const run = async ({ inputs }: StepRequest): Promise<TensorRecord> => {
    const encodings = await tokenizer.encodeBatch(texts(inputs.get(input, 'BYTES')));
    const outputs = config.output.map((output) => {
      const rows = encodings.map((encoding) => OUTPUTS.get(output.name)?.(encoding) ?? []);
      const length = fixedLength ?? rows.reduce((longest, row) => Math.max(longest, row.length), 0);
      const values = new Int32Array(rows.length * length).fill(output.name === 'input_ids' ? padId : 0);
      for (const [index, row] of rows.entries()) values.set(row, index * length + (padsLeft ? length - row.length : 0));
      return [
        output.name,
        tensor(output.data_type === 'TYPE_INT32' ? 'INT32' : 'INT64', [rows.length, length], values),
      ];
    });
    return Object.fromEntries(outputs);
  };
  return loadStep({ run }, spec);
};

function openTokenizer(path: string, open: (json: string) => Tokenizer): { tokenizer: Tokenizer; file: TokenizerFile } {
  const json = decodeText(readFileSync(path));
  try {
    return { file: JSON.parse(json), tokenizer: open(json) };
  } catch (error) {
    throw invalidConfig(
      `${basename(path)} is not a tokenizer (${messageOf(error)}); use the tokenizer.json that save_pretrained() writes`,
      { cause: error },
    );
  }
}

function checkTensors(config: ModelConfig): { input: string; fixedLength?: number } {
  const [input] = config.input;
  if (input?.data_type !== 'TYPE_STRING' || config.input.length > 1 || config.output.length === 0) {
    throw invalidConfig(
      `the tokenizer step takes one TYPE_STRING input and gives any of ${[...OUTPUTS.keys()].join(', ')}`,
    );
  }
  const length = config.output[0]?.dims.at(-1) ?? -1;
  for (const output of config.output) {
    const label = `output ${quote(output.name)}`;
    if (!OUTPUTS.has(output.name))
      throw invalidConfig(`the tokenizer step has no ${label}; ${suggest(output.name, [...OUTPUTS.keys()])}`);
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
  return { input: input.name, fixedLength: length > 0 ? length : undefined };
}
