// Reads a JSON array of numbers from its bytes, straight into a typed array. It gives up at anything that it has any doubt
// of, and the ordinary reader then takes the request, and says what is wrong with it.
import { ARRAY_TYPES, type Datatype } from '../tensors/datatypes';
import { bufferOf } from '../tensors/tensor';

export const MAX_NESTING = 32;

const [OPEN, CLOSE, COMMA, MINUS, PLUS, POINT, ZERO, LOWER_E] = [...Buffer.from('[],-+.0e')] as [
  number,
  number,
  number,
  number,
  number,
  number,
  number,
  number,
];

/** Those that a double holds exactly. */
export const POWERS_OF_TEN = Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));

/** Summing more than 15 digits in a double is off by less than this share. */
const DOUBT = 1e-14;

/** Undefined unless `bytes` from `start` to `end` are an array, flat or nested, of `count` numbers that fit the datatype. */
export function scanNumbers(
  bytes: Buffer,
  start: number,
  end: number,
  datatype: Datatype,
  count: number,
): Buffer | undefined {
  // Each takes two bytes or more, so a huge declared shape allocates nothing.
  if (/^(BYTES|BOOL|FP16|BF16)$/.test(datatype) || count * 2 > end - start) return undefined;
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

function isSpace(byte: number): boolean {
  return byte === 32 || byte === 10 || byte === 13 || byte === 9;
}

/** One loop, with no call for each number, since this is where a large request spends its time. */
function scan(
  bytes: Buffer,
  start: number,
  end: number,
  values: Float32Array | Float64Array,
  isFloat: boolean,
): boolean {
  let [at, depth, filled] = [start, 0, 0];
  for (;;) {
    let byte = bytes[at] as number;
    while (byte === OPEN || isSpace(byte)) {
      if (byte === OPEN && ++depth > MAX_NESTING) return false;
      byte = bytes[++at] as number;
    }

    const first = at;
    if (byte === MINUS) at++;
    const firstDigit = at;
    let value = 0;
    let digit = (bytes[at] as number) - ZERO;
    for (; digit >= 0 && digit <= 9; digit = (bytes[++at] as number) - ZERO) value = value * 10 + digit;
    if (at === firstDigit || (at > firstDigit + 1 && bytes[firstDigit] === ZERO)) return false;
    let decimals = 0;
    if (digit === POINT - ZERO) {
      const point = at;
      for (digit = (bytes[++at] as number) - ZERO; digit >= 0 && digit <= 9; digit = (bytes[++at] as number) - ZERO)
        value = value * 10 + digit;
      decimals = at - point - 1;
      if (decimals === 0) return false;
    }
    let isExact = value <= Number.MAX_SAFE_INTEGER && decimals < POWERS_OF_TEN.length;
    if (decimals > 0) value /= POWERS_OF_TEN[decimals] ?? Number.NaN;
    // The last digits matter to a float only when it is all but halfway between two.
    if (!isExact && isFloat) isExact = Math.fround(value * (1 - DOUBT)) === Math.fround(value * (1 + DOUBT));
    if (((digit + ZERO) | 32) === LOWER_E) {
      at += bytes[at + 1] === MINUS || bytes[at + 1] === PLUS ? 2 : 1;
      while ((bytes[at] as number) >= ZERO && (bytes[at] as number) <= ZERO + 9) at++;
      isExact = false;
    }
    if (!isExact) value = Number(bytes.toString('latin1', firstDigit, at));
    if (filled === values.length || !Number.isFinite(isFloat ? Math.fround(value) : value)) return false;
    values[filled++] = first === firstDigit ? value : -value;

    for (byte = bytes[at++] as number; byte !== COMMA; byte = bytes[at++] as number) {
      if (byte === CLOSE && --depth === 0) return at === end && filled === values.length;
      if (byte !== CLOSE && !isSpace(byte)) return false;
    }
  }
}
