// Takes the arrays of numbers out of a request's JSON before that is parsed, so that they never become JavaScript values.
import { elementCount } from '../../core/config/shapes';
import type { RawTensor } from '../tensors/tensor';
import { Ascii } from './ascii';
import { scanNumbers } from './number-scanner';

const KEY = Buffer.from('"data"');
const MARK = '\0data';

export class LiftedData {
  /** The JSON, with a short mark in the place of each array. */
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
      const mark = MARK + this.spans.size;
      this.spans.set(mark, [start, end]);
      skeleton += json.toString('utf8', copied, start) + JSON.stringify(mark);
      copied = end;
    }
    this.skeleton = skeleton + json.toString('utf8', copied);
  }

  /** Whether every array has been read, and so is known to be valid JSON. */
  get isUsedUp(): boolean {
    return this.spans.size === 0;
  }

  /** The bytes of the tensor whose `data` is this mark. Undefined if it is none, or the numbers do not fit. */
  take(data: unknown, { datatype, shape }: Omit<RawTensor, 'bytes'>): Buffer | undefined {
    const span = typeof data === 'string' ? this.spans.get(data) : undefined;
    const bytes = span && scanNumbers(this.json, ...span, datatype, elementCount(shape));
    if (bytes) this.spans.delete(data as string);
    return bytes;
  }
}
