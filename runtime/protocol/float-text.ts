// Formats float32 values with at most the nine digits that they hold. JavaScript would print up to 17, as for a double,
// which is slower and doubles the size of the response. docs/performance.md has the measurements.
import { Ascii } from './ascii';

/** This is an upper bound on the length of one value and its comma. */
const MAX_BYTES_PER_VALUE = 24;

/** Most outputs are small, and reuse this buffer to avoid an allocation. */
const SCRATCH = Buffer.allocUnsafeSlow(2 ** 16);

/** The powers of ten that scale any float32 to a whole number of up to nine digits. `ONE` is the index of 1. */
const ONE = 40;
const POWERS = Float64Array.from({ length: 96 }, (_, index) => Number(`1e${index - ONE}`));

/** Up to this power, dividing by a power of ten rounds exactly as parsing the text would. */
const MAX_EXACT_POWER = 22;

/** Beyond it, a quotient must read back as the value even if it is off by this much. */
const ROUNDING_ERROR = 1e-15;

/** Returns the values joined by commas, each with just enough digits to parse back to the same float32. */
export function floatsAsText(values: Float32Array): string {
  const capacity = values.length * MAX_BYTES_PER_VALUE;
  const text = capacity <= SCRATCH.length ? SCRATCH : Buffer.allocUnsafe(capacity);
  let at = 0;
  for (const value of values) {
    if (Object.is(value, 0)) text[at++] = Ascii.Zero;
    else if (value !== 0 && Number.isFinite(value)) at = writeFinite(text, at, value);
    else at += text.write(value === 0 ? '-0.0' : String(value), at, 'latin1');
    text[at++] = Ascii.Comma;
  }
  return text.toString('latin1', 0, Math.max(at - 1, 0));
}

function power(exponent: number): number {
  return POWERS[ONE + exponent] as number;
}

function writeFinite(text: Buffer, start: number, value: number): number {
  const magnitude = Math.abs(value);
  // Start with six significant digits, and add more until the value round-trips.
  let decimals = magnitude >= 1e-5 && magnitude < 1e6 ? 0 : 4 - Math.floor(Math.log10(magnitude));
  while (magnitude * power(decimals) < 1e5) decimals++;
  let digits = (magnitude * power(decimals) + 0.5) | 0;
  while (!readsBack(digits, decimals, magnitude)) digits = (magnitude * power(++decimals) + 0.5) | 0;
  for (; digits % 10 === 0; decimals--) digits = (digits / 10) | 0;
  let length = 1;
  while (digits >= power(length)) length++;

  text[start] = Ascii.Minus;
  const at = start + Number(value < 0);
  const exponent = length - 1 - decimals;
  // The notation changes where JavaScript's own does.
  if (exponent < -6 || exponent > 20) {
    const end = writeDigits(text, at, digits, length, length - 1);
    text[end] = Ascii.LowerE;
    text[end + 1] = exponent < 0 ? Ascii.Minus : Ascii.Plus;
    return writeDigits(text, end + 2, Math.abs(exponent), Math.abs(exponent) < 10 ? 1 : 2, 0);
  }
  let end = writeDigits(text, at, digits, Math.max(length, decimals + 1), decimals);
  for (; decimals < 0; decimals++) text[end++] = Ascii.Zero;
  return end;
}

function readsBack(digits: number, decimals: number, magnitude: number): boolean {
  const parsed = decimals < 0 ? digits * power(-decimals) : digits / power(decimals);
  if (Math.abs(decimals) <= MAX_EXACT_POWER) return Math.fround(parsed) === magnitude;
  return (
    Math.fround(parsed * (1 - ROUNDING_ERROR)) === magnitude && Math.fround(parsed * (1 + ROUNDING_ERROR)) === magnitude
  );
}

/** Writes a whole number as `length` digits, with a point before the last `decimals` of them, and returns the end. */
function writeDigits(text: Buffer, start: number, number: number, length: number, decimals: number): number {
  const end = start + length + Number(decimals > 0);
  for (let at = end, digits = number, place = 0; place < length; place++) {
    if (place === decimals && place > 0) text[--at] = Ascii.Point;
    const rest = (digits / 10) | 0;
    text[--at] = Ascii.Zero + digits - rest * 10;
    digits = rest;
  }
  return end;
}
