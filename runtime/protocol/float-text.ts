// A float32 has at most nine digits that matter, and the seventeen of the double that holds it take far longer to write.
import { POWERS_OF_TEN } from './number-scanner';

const [MINUS, POINT, ZERO, COMMA] = [...Buffer.from('-.0,')] as [number, number, number, number];

/** As in -0.000123456789, and its comma. */
const MOST_BYTES_EACH = 24;

/** The values joined by commas, each in few digits that read back as the same float. */
export function floatsAsText(values: Float32Array): string {
  const text = Buffer.allocUnsafe(values.length * MOST_BYTES_EACH);
  let at = 0;
  for (const value of values) {
    const size = Math.abs(value);
    at = size >= 1e-5 && size < 1e5 ? writePlain(text, at, value) : at + text.write(unusual(value), at, 'latin1');
    text[at++] = COMMA;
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
  let decimals = 5 - Math.floor(Math.log10(size));
  let digits = Math.round(size * (POWERS_OF_TEN[decimals] as number));
  while (Math.fround(digits / (POWERS_OF_TEN[decimals] as number)) !== size)
    digits = Math.round(size * (POWERS_OF_TEN[++decimals] as number));
  for (; decimals > 0 && digits % 10 === 0; decimals--) digits /= 10;

  let length = decimals + 1;
  while (digits >= (POWERS_OF_TEN[length] as number)) length++;
  const end = start + Number(value < 0) + length + Number(decimals > 0);
  if (value < 0) text[start] = MINUS;
  for (let [at, place] = [end, 0]; place < length; place++) {
    if (place === decimals && place > 0) text[--at] = POINT;
    const rest = Math.floor(digits / 10);
    text[--at] = ZERO + digits - rest * 10;
    digits = rest;
  }
  return end;
}
