// Extracts the numeric arrays from a request's JSON before it is parsed, so that their elements go straight into typed
// arrays and never become JavaScript values.
import { elementCount } from '../../core/config/shapes';
import type { RawTensor } from '../tensors/tensor';
import { Ascii } from './ascii';
import { scanNumbers } from './number-scanner';

const KEY = Buffer.from('"data"');
const PLACEHOLDER = '\0data';

export class ExtractedArrays {
  /** The JSON text, with a short placeholder string in place of each array. */
  readonly skeleton: string;
  private readonly spans = new Map<string, readonly [start: number, end: number]>();

  constructor(private readonly json: Buffer) {
    let [skeleton, copied] = ['', 0];
    for (let key = json.indexOf(KEY); key >= 0; key = json.indexOf(KEY, Math.max(copied, key + 1))) {
      const lead = /^\s*:\s*(?=\[[\s[]*[-\d])/.exec(json.toString('latin1', key + KEY.length, key + 96));
      if (!lead) continue;
      // An array of numbers has no quote and no brace, so it ends before the next of either.
      const [start, quote] = [key + KEY.length + lead[0].length, json.indexOf(Ascii.Quote, key + KEY.length)];
      const before = json.subarray(start, quote < 0 ? undefined : quote);
      const brace = before.indexOf(Ascii.CloseBrace);
      const end = start + before.lastIndexOf(Ascii.CloseBracket, brace) + 1;
      if (end === start) continue;
      const placeholder = PLACEHOLDER + this.spans.size;
      this.spans.set(placeholder, [start, end]);
      skeleton += json.toString('utf8', copied, start) + JSON.stringify(placeholder);
      copied = end;
    }
    this.skeleton = skeleton + json.toString('utf8', copied);
  }

  /** True once every array has been read, and so is known to be valid JSON. */
  get isFullyRead(): boolean {
    return this.spans.size === 0;
  }

  /** Reads the array that `data` stands for. Returns undefined if that is no placeholder or the numbers do not fit. */
  take(data: unknown, { datatype, shape }: Omit<RawTensor, 'bytes'>): Buffer | undefined {
    const span = typeof data === 'string' ? this.spans.get(data) : undefined;
    const bytes = span && scanNumbers(this.json, ...span, datatype, elementCount(shape));
    if (bytes) this.spans.delete(data as string);
    return bytes;
  }
}
