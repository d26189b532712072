import fc from 'fast-check';
import { expect, test } from 'vitest';
import { floatsAsText } from '../../runtime/protocol/float-text';
import { scanNumbers } from '../../runtime/protocol/number-scanner';

const RUNS = { numRuns: 20_000 };
const finiteFloat = fc.oneof(
  fc.float({ noNaN: true, noDefaultInfinity: true }),
  fc.integer({ min: -1e9, max: 1e9 }).map((value) => Math.fround(value / 1e4)),
  fc.integer({ min: -6, max: 6 }).map((power) => Math.fround(10 ** power)),
);

function scanned(text: string, datatype: 'FP32' | 'FP64' | 'UINT8', count: number) {
  const bytes = scanNumbers(Buffer.from(text), 0, Buffer.byteLength(text), datatype, count);
  const Type = { FP32: Float32Array, FP64: Float64Array, UINT8: Uint8Array }[datatype];
  return bytes && [...new Type(new Uint8Array(bytes).buffer)];
}

test('a float is written in at most nine digits, and reads back as itself', () => {
  expect(floatsAsText(Float32Array.of(0.1, -2.5, 100, 1e-7, -0, 16777216))).toBe('0.1,-2.5,100,1e-7,-0.0,16777216');
  expect(floatsAsText(Float32Array.of(1.5e-6, -3.25e-30, 1e-45, 123456.7, 1e20, 3.4028235e38, 0, Number.NaN))).toBe(
    '0.0000015,-3.25e-30,1.4013e-45,123456.7,100000000000000000000,3.4028235e+38,0,NaN',
  );
  fc.assert(
    fc.property(finiteFloat, (value) => {
      const text = floatsAsText(Float32Array.of(value));
      expect(Math.fround(JSON.parse(text))).toBe(value);
      expect(text.replace(/e.*|\D/g, '').replace(/^0+|0+$/g, '').length).toBeLessThanOrEqual(9);
    }),
    RUNS,
  );
});

test('the scanner reads numbers as JSON.parse does, to the last bit', () => {
  // Halfway between two floats is where rounding twice would show.
  const halfway = finiteFloat.map((value) => value + 2 ** (Math.floor(Math.log2(Math.abs(value) || 1)) - 24));
  const number = fc
    .oneof(finiteFloat, halfway, fc.double({ noNaN: true, min: -1e30, max: 1e30 }))
    .filter((value) => Math.abs(value) < 1e38);
  fc.assert(
    fc.property(fc.array(number, { minLength: 1 }), fc.constantFrom(0, 1), (values, indent) => {
      const text = JSON.stringify([values], null, indent);
      const [parsed] = JSON.parse(text);
      expect(scanned(text, 'FP64', values.length)).toEqual(parsed);
      expect(scanned(text, 'FP32', values.length)).toEqual(parsed.map(Math.fround));
    }),
    RUNS,
  );
});

test('the scanner takes nothing that is not JSON, or does not fit', () => {
  const piece = fc.constantFrom(...'[],,-+.e 0012', '255', '256', '],[');
  fc.assert(
    fc.property(
      fc.array(piece, { maxLength: 8 }),
      fc.integer({ min: 1, max: 3 }),
      fc.constantFrom('FP64', 'UINT8'),
      (pieces, count, datatype) => {
        const text = `[${pieces.join('')}]`;
        const values = scanned(text, datatype, count);
        const unsigned = (value: number) => (datatype === 'UINT8' ? value + 0 : value);
        if (values) expect(values).toEqual(JSON.parse(text).flat(9).map(unsigned));
      },
    ),
    { numRuns: 200_000 },
  );
});
