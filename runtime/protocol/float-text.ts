// A float32 has at most nine digits that matter, and the seventeen of the double that holds it take far longer to write.
import { Ascii } from './ascii';
import { POWERS_OF_TEN } from './number-scanner';

/** As in -0.000123456789, and its comma. */
const MOST_BYTES_EACH = 24;

/** For short texts, which are the most. */
const SCRATCH = Buffer.allocUnsafeSlow(2 ** 16);

/** The values joined by commas, each in few digits that read back as the same float. */
export function floatsAsText(values: Float32Array): string {
  const room = values.length * MOST_BYTES_EACH;
  const text = room <= SCRATCH.length ? SCRATCH : Buffer.allocUnsafe(room);
  let at = 0;
  for (const value of values) {
    const size = Math.abs(value);
    at = size >= 1e-5 && size < 1e5 ? writePlain(text, at, value) : at + text.write(unusual(value), at, 'latin1');
    text[at++] = Ascii.Comma;
  }
  return text.toString('latin1', 0, Math.max(at - 1, 0));
}

function unusual(value: number): string {
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0';
  if (!Number.isFinite(value) || (Number.isInteger(value) && Math.abs(value) <= 2 ** 24)) return String(value);
  const shortest = [6, 7, 8, 9]
    .map((digits) => Number(value.toPrecision(digits)))
    .find((each) => Math.fround(each) === value);
  return String(shortest);
}

function writePlain(text: Buffer, start: number, value: number): number {
  const size = Math.abs(value);
  // With six significant digits at first. The division is exact to the last bit, as reading the text back would be.
  let decimals = 1;
  while (size * (POWERS_OF_TEN[decimals] as number) < 1e5) decimals++;
  let digits = (size * (POWERS_OF_TEN[decimals] as number) + 0.5) | 0;
  while (Math.fround(digits / (POWERS_OF_TEN[decimals] as number)) !== size)
    digits = (size * (POWERS_OF_TEN[++decimals] as number) + 0.5) | 0;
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
