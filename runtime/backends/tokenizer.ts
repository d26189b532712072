import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { invalidConfig, messageOf } from '../../core/base/errors';
import { decodeText, quote } from '../../core/base/text';
import { elementCount, formatShape } from '../../core/config/shapes';
import {
  type TokenizerOutput,
  type TokenizerSettings,
  tokenizerSettingsOf,
} from '../../core/formats/tokenizer-step/settings';
import { InputError, type StepRequest, type TensorRecord, type Tensors, tensor, texts } from '../step';
import type { Backend } from './backend';
import { requirePackage } from './packages';
import { loadBuiltInStep } from './step-model';

/** A text for each row, or a pair such as a query and a passage. */
type Rows = { readonly texts: string[] } | { readonly pairs: [string, string][] };

// The part of the `tokenizers` package that we use. Declaring it here keeps its 64 MB out of a development install.
interface Encoding {
  getIds(): number[];
  getAttentionMask(): number[];
  getTypeIds(): number[];
}

interface Tokenizer {
  encode(text: string, pair: string): Promise<Encoding>;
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

/** Padding can make a small request into gigabytes, where one long text stands among many short ones. */
const MAX_TOKENS = 2 ** 24;

const OUTPUTS: Record<TokenizerOutput, (encoding: Encoding) => number[]> = {
  input_ids: (encoding) => encoding.getIds(),
  attention_mask: (encoding) => encoding.getAttentionMask(),
  token_type_ids: (encoding) => encoding.getTypeIds(),
};

/** Loads the `smserve_tokenizer` step, which turns texts into padded token ids with a Hugging Face `tokenizer.json`. */
export const loadTokenizer: Backend = (spec) => {
  const { config } = spec;
  const settings = tokenizerSettingsOf(config);
  const { fixedLength } = settings;
  const library = requirePackage<{ Tokenizer: { fromString(json: string): Tokenizer } }>(spec, 'tokenizers');
  const { tokenizer, file } = openTokenizer(spec.file, (json) => library.Tokenizer.fromString(json));

  const maxLength = settings.maxLength ?? fixedLength ?? file.truncation?.max_length ?? DEFAULT_MAX_LENGTH;
  tokenizer.setTruncation(maxLength, { direction: (file.truncation?.direction ?? 'right').toLowerCase() });
  // The outputs' dims decide the padded length, so any padding that was saved in the file is turned off.
  tokenizer.disablePadding();
  const padId =
    file.padding?.pad_id ?? PAD_TOKENS.map((token) => tokenizer.tokenToId(token)).find((id) => id != null) ?? 0;
  const padsLeft = file.padding?.direction === 'Left';

  const run = async ({ inputs }: StepRequest): Promise<TensorRecord> => {
    const encodings = await encodeAll(tokenizer, rowsOf(inputs, settings));
    const outputs = config.output.map((output) => {
      const rows = encodings.map((encoding) => OUTPUTS[output.name as TokenizerOutput](encoding));
      const length = fixedLength ?? rows.reduce((longest, row) => Math.max(longest, row.length), 0);
      if (rows.length * length > MAX_TOKENS)
        throw new InputError(
          `${rows.length} texts of up to ${length} tokens are over the limit of ${MAX_TOKENS} tokens; send fewer`,
        );
      const values = new Int32Array(rows.length * length).fill(output.name === 'input_ids' ? padId : 0);
      for (const [index, row] of rows.entries()) values.set(row, index * length + (padsLeft ? length - row.length : 0));
      return [
        output.name,
        tensor(output.data_type === 'TYPE_INT32' ? 'INT32' : 'INT64', [rows.length, length], values),
      ];
    });
    return Object.fromEntries(outputs);
  };
  return loadBuiltInStep(run, spec);
};

/** The library's batch call takes no pairs. */
function encodeAll(tokenizer: Tokenizer, rows: Rows): Promise<Encoding[]> {
  return 'pairs' in rows
    ? Promise.all(rows.pairs.map((pair) => tokenizer.encode(...pair)))
    : tokenizer.encodeBatch(rows.texts);
}

/** Pairs come as two inputs, or as one input with two texts in each row. */
function rowsOf(inputs: Tensors, { input, pairInput, isBatched }: TokenizerSettings): Rows {
  const source = inputs.get(input, 'BYTES');
  const all = texts(source);
  const width = elementCount(source.shape.slice(1));
  const hasSecond = pairInput !== undefined && inputs.names.includes(pairInput);
  if (width > (hasSecond ? 1 : 2) && (isBatched || hasSecond))
    throw new InputError(
      `input ${quote(input)} has the shape ${formatShape(source.shape)}, and a row is one text${hasSecond ? '' : ' or a pair'}; send ${all.length} texts as [${all.length}, 1]`,
    );
  if (hasSecond) return paired(all, texts(inputs.get(pairInput, 'BYTES')), [input, pairInput]);
  const column = (index: number) => all.filter((_text, position) => position % 2 === index);
  return width === 2 ? paired(column(0), column(1), [input, input]) : { texts: all };
}

/** A lone text on one side is paired with each on the other, as a query is with its passages. */
function paired(firsts: readonly string[], seconds: readonly string[], names: readonly [string, string]): Rows {
  const count = firsts.length === 1 ? seconds.length : firsts.length;
  if (seconds.length !== count && seconds.length !== 1)
    throw new InputError(
      `input ${quote(names[0])} has ${firsts.length} texts and ${quote(names[1])} has ${seconds.length}; send as many of each, or only one of either`,
    );
  const at = (side: readonly string[], index: number) => side[index % side.length] ?? '';
  return { pairs: Array.from({ length: count }, (_, index) => [at(firsts, index), at(seconds, index)]) };
}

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
