// Extracts the numeric arrays from a request's JSON before it is parsed, so that their elements go straight into typed
// arrays and never become JavaScript values.
import { elementCount } from '../../core/config/shapes';
import type { Datatype } from '../tensors/datatypes';
import { bitsOfHalf, type HalfDatatype } from '../tensors/half';
import { bufferOf, dataOf, type RawTensor } from '../tensors/tensor';
import { Ascii } from './ascii';
import { scanNumbers, scanShape } from './number-scanner';

const PLACEHOLDER = '\0data';

export class ExtractedArrays {
  /** The JSON text, with a short placeholder string in place of each array. */
  readonly skeleton: string;
  private readonly spans = new Map<string, readonly [start: number, end: number]>();

  /** `keys` are the members whose arrays are extracted, at any depth. */
  constructor(
    private readonly json: Buffer,
    keys: readonly string[],
  ) {
    let [skeleton, copied] = ['', 0];
    for (const keyEnd of endsOfKeys(json, keys)) {
      const lead = /^\s*:\s*(?=\[[\s[]*[-\d])/.exec(json.toString('latin1', keyEnd, keyEnd + 90));
      if (!lead || keyEnd < copied) continue;
      // An array of numbers has no quote and no brace, so it ends before the next of either.
      const [start, quote] = [keyEnd + lead[0].length, json.indexOf(Ascii.Quote, keyEnd)];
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
  take(data: unknown, { datatype, shape }: Pick<RawTensor, 'datatype' | 'shape'>): Buffer | undefined {
    const span = typeof data === 'string' ? this.spans.get(data) : undefined;
    const bytes = span && scanNumbers(this.json, ...span, datatype, elementCount(shape));
    if (bytes) this.spans.delete(data as string);
    return bytes;
  }

  /** Like `take`, for plain JSON, where the nesting gives the shape. */
  takeNested(data: unknown, datatype: Datatype): Pick<RawTensor, 'shape' | 'bytes'> | undefined {
    const span = typeof data === 'string' ? this.spans.get(data) : undefined;
    const shape = span && scanShape(this.json, ...span);
    if (!shape) return undefined;
    const isHalf = datatype === 'FP16' || datatype === 'BF16';
    const scanned = this.take(data, { datatype: isHalf ? 'FP64' : datatype, shape });
    const bytes = scanned && isHalf ? narrowed(scanned, datatype) : scanned;
    return bytes && { shape, bytes };
  }
}

function endsOfKeys(json: Buffer, keys: readonly string[]): number[] {
  const ends: number[] = [];
  for (const key of keys) {
    const quoted = Buffer.from(JSON.stringify(key));
    for (let at = json.indexOf(quoted); at >= 0; at = json.indexOf(quoted, at + 1)) ends.push(at + quoted.length);
  }
  return ends.sort((a, b) => a - b);
}

function narrowed(doubles: Buffer, datatype: HalfDatatype): Buffer | undefined {
  const values = dataOf({ datatype: 'FP64', bytes: doubles }) as Float64Array;
  const halves = new Uint16Array(values.length);
  for (let index = 0; index < values.length; index++) {
    const bits = bitsOfHalf(values[index] as number, datatype);
    if (bits === undefined) return undefined;
    halves[index] = bits;
  }
  return bufferOf(halves);
}
