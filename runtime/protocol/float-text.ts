// Formats float32 values with at most the nine digits that they hold. JavaScript would print up to 17, as for a double,
// which is slower and doubles the size of the response. docs/performance.md has the measurements.
import { Ascii } from './ascii';
import { POWERS_OF_TEN } from './number-scanner';

/** This is an upper bound on the length of one value and its comma. */
const MAX_BYTES_PER_VALUE = 24;

/** Most outputs are small, and reuse this buffer to avoid an allocation. */
const SCRATCH = Buffer.allocUnsafeSlow(2 ** 16);

/** Returns the values joined by commas, each with just enough digits to parse back to the same float32. */
export function floatsAsText(values: Float32Array): string {
  const capacity = values.length * MAX_BYTES_PER_VALUE;
  const text = capacity <= SCRATCH.length ? SCRATCH : Buffer.allocUnsafe(capacity);
  let at = 0;
  for (const value of values) {
    const magnitude = Math.abs(value);
    at =
      magnitude >= 1e-5 && magnitude < 1e5
        ? writeDecimal(text, at, value)
        : at + text.write(formatSlowly(value), at, 'latin1');
    text[at++] = Ascii.Comma;
  }
  return text.toString('latin1', 0, Math.max(at - 1, 0));
}

function formatSlowly(value: number): string {
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0';
  if (!Number.isFinite(value) || (Number.isInteger(value) && Math.abs(value) <= 2 ** 24)) return String(value);
  const shortest = [6, 7, 8, 9]
    .map((digits) => Number(value.toPrecision(digits)))
    .find((each) => Math.fround(each) === value);
  return String(shortest);
}

function writeDecimal(text: Buffer, start: number, value: number): number {
  const magnitude = Math.abs(value);
  // Start with six significant digits, and add more until the value round-trips. The division rounds exactly as parsing
  // the text would.
  let decimals = 1;
  while (magnitude * (POWERS_OF_TEN[decimals] as number) < 1e5) decimals++;
  let digits = (magnitude * (POWERS_OF_TEN[decimals] as number) + 0.5) | 0;
  while (Math.fround(digits / (POWERS_OF_TEN[decimals] as number)) !== magnitude)
    digits = (magnitude * (POWERS_OF_TEN[++decimals] as number) + 0.5) | 0;
  for (; decimals > 0 && digits % 10 === 0; decimals--) digits = (digits / 10) | 0;

  let length = decimals + 1;
  while (digits >= (POWERS_OF_TEN[length] as number)) length++;
  const end = start + Number(value < 0) + length + Number(decimals > 0);
  text[start] = Ascii.Minus;
  for (let at = end, place = 0; place < length; place++) {
    if (place === decimals && place > 0) text[--at] = Ascii.Point;
    const rest = (digits / 10) | 0;
    text[--at] = Ascii.Zero + digits - rest * 10;
    digits = rest;
  }
  return end;
}
