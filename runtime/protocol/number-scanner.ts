// Parses a JSON array of numbers from its bytes straight into a typed array. It gives up on anything unusual, and the
// general decoder then accepts the request or reports what is wrong with it.
import { elementCount } from '../../core/config/shapes';
import { ARRAY_TYPES, type Datatype } from '../tensors/datatypes';
import { bufferOf } from '../tensors/tensor';
import { Ascii } from './ascii';

export const MAX_NESTING = 32;

/** These are the powers of ten that a double holds exactly. */
export const POWERS_OF_TEN = Float64Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));

/** This bounds the rounding error from accumulating more than 15 digits in a double. */
const MAX_RELATIVE_ERROR = 1e-14;

/** Returns the tensor's bytes, or undefined unless the range is a flat or nested array of `count` numbers that fit. */
export function scanNumbers(
  bytes: Buffer,
  start: number,
  end: number,
  datatype: Datatype,
  count: number,
): Buffer | undefined {
  // Each number takes at least two bytes of text, so a huge declared shape is rejected before anything is allocated.
  if (/^(BYTES|BOOL|FP16|BF16)$/.test(datatype) || count * 2 > end - start) return undefined;
  const pixels = datatype === 'UINT8' ? scanFlatBytes(bytes, start, end, count) : undefined;
  if (pixels) return pixels;
  const isFloat = datatype === 'FP32';
  const values = isFloat ? new Float32Array(count) : new Float64Array(count);
  if (!scan(bytes, start, end, values, isFloat)) return undefined;
  if (datatype === 'FP32' || datatype === 'FP64') return bufferOf(values);
  if (datatype === 'INT64' || datatype === 'UINT64') {
    const fits = values.every((value) => Number.isSafeInteger(value) && (value >= 0 || datatype === 'INT64'));
    return fits ? bufferOf(BigInt64Array.from(values, BigInt)) : undefined;
  }
  const narrow = new ARRAY_TYPES[datatype as 'INT32'](values);
  for (let index = 0; index < count; index++) if (narrow[index] !== values[index]) return undefined;
  return bufferOf(narrow);
}

/**
 * Returns the shape of a nested array, judging by its brackets and commas alone, or undefined if it is ragged.
 * `scanNumbers` checks the rest of the syntax.
 */
export function scanShape(bytes: Buffer, start: number, end: number): number[] | undefined {
  const shape: number[] = [];
  const [outerLengths, lists] = [new Int32Array(MAX_NESTING), new Int32Array(MAX_NESTING)];
  let depth = 0;
  let length = 0;
  for (let at = start; at < end; at++) {
    const byte = bytes[at] as number;
    length += Number(byte === Ascii.Comma);
    if (byte < Ascii.OpenBracket) continue;
    if (byte === Ascii.OpenBracket) {
      if (depth === MAX_NESTING) return undefined;
      if (depth === shape.length) shape.push(0);
      (lists[depth] as number)++;
      outerLengths[depth++] = length;
      length = 1;
    } else if (byte === Ascii.CloseBracket) {
      if (--depth < 0) return undefined;
      shape[depth] ||= length;
      if (shape[depth] !== length) return undefined;
      length = outerLengths[depth] as number;
    }
  }
  // A number in the place of a list leaves too few lists at that depth.
  return shape.every((_size, axis) => lists[axis] === elementCount(shape.slice(0, axis))) ? shape : undefined;
}

function isSpace(byte: number): boolean {
  return byte === Ascii.Space || byte === Ascii.LineFeed || byte === Ascii.Return || byte === Ascii.Tab;
}

function isDigit(byte: number): boolean {
  return byte >= Ascii.Zero && byte <= Ascii.Nine;
}

/** A fast path for a flat list of bytes, such as `[255, 216]`, which is how many clients send an image file. */
function scanFlatBytes(bytes: Buffer, start: number, end: number, count: number): Buffer | undefined {
  const values = Buffer.allocUnsafeSlow(count);
  let at = start + 1;
  for (let index = 0; index < count; index++) {
    if (bytes[at] === Ascii.Space) at++;
    let byte = bytes[at++] as number;
    if (!isDigit(byte)) return undefined;
    let value = byte - Ascii.Zero;
    for (byte = bytes[at++] as number; value > 0 && value < 26 && isDigit(byte); byte = bytes[at++] as number)
      value = value * 10 + byte - Ascii.Zero;
    if (value > 255 || byte !== (index < count - 1 ? Ascii.Comma : Ascii.CloseBracket)) return undefined;
    values[index] = value;
  }
  return at === end && bytes[start] === Ascii.OpenBracket ? values : undefined;
}

/** Returns the value of four digits that were read as one little-endian word, or -1 if any of them is not a digit. */
function fourDigits(word: number): number {
  const digits = (word - 0x30303030) | 0;
  if (((word + 0x46464646) | digits) & 0x80808080) return -1;
  const pairs = (Math.imul(digits, 10) + (digits >> 8)) & 0x00ff00ff;
  return (pairs & 0xff) * 100 + (pairs >> 16);
}

/** Fills `values` from the text. It is one loop with no allocations, because a large request spends its time here. */
function scan(
  bytes: Buffer,
  start: number,
  end: number,
  values: Float32Array | Float64Array,
  isFloat: boolean,
): boolean {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let at = start;
  let depth = 0;
  let filled = 0;
  for (;;) {
    let byte = bytes[at] as number;
    while (byte === Ascii.OpenBracket || isSpace(byte)) {
      if (byte === Ascii.OpenBracket && ++depth > MAX_NESTING) return false;
      byte = bytes[++at] as number;
    }

    const minuses = Number(byte === Ascii.Minus);
    at += minuses;
    const firstDigit = at;
    let value = 0;
    for (byte = bytes[at] as number; isDigit(byte); byte = bytes[++at] as number)
      value = value * 10 + (byte - Ascii.Zero);
    if (at === firstDigit || (at > firstDigit + 1 && bytes[firstDigit] === Ascii.Zero)) return false;
    let decimals = 0;
    if (byte === Ascii.Point) {
      const firstDecimal = ++at;
      for (; at + 4 <= end; at += 4) {
        const four = fourDigits(words.getInt32(at, true));
        if (four < 0) break;
        value = value * 10_000 + four;
      }
      for (byte = bytes[at] as number; isDigit(byte); byte = bytes[++at] as number)
        value = value * 10 + (byte - Ascii.Zero);
      decimals = at - firstDecimal;
      if (decimals === 0) return false;
    }
    let isExact = decimals < POWERS_OF_TEN.length;
    const isShort = value <= Number.MAX_SAFE_INTEGER;
    if (isExact) value /= POWERS_OF_TEN[decimals] as number;
    // The rounding error affects a float32 only when the value is almost exactly halfway between two of them.
    isExact &&=
      (isFloat && Math.fround(value * (1 - MAX_RELATIVE_ERROR)) === Math.fround(value * (1 + MAX_RELATIVE_ERROR))) ||
      isShort;
    if (byte === Ascii.LowerE || byte === Ascii.UpperE) {
      at += bytes[at + 1] === Ascii.Minus || bytes[at + 1] === Ascii.Plus ? 2 : 1;
      while (isDigit(bytes[at] as number)) at++;
      isExact = false;
    }
    if (!isExact) value = Number(bytes.toString('latin1', firstDigit, at));
    if (filled === values.length || !Number.isFinite(isFloat ? Math.fround(value) : value)) return false;
    values[filled++] = value * (1 - 2 * minuses);

    for (byte = bytes[at++] as number; byte !== Ascii.Comma; byte = bytes[at++] as number) {
      if (byte === Ascii.CloseBracket && --depth === 0) return at === end && filled === values.length;
      if (byte !== Ascii.CloseBracket && !isSpace(byte)) return false;
    }
  }
}
