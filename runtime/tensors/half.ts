import { bufferOf, dataOf, type RawTensor } from './tensor';

export type HalfDatatype = 'FP16' | 'BF16';

const LAYOUTS = {
  FP16: { fractionBits: 10, minExponent: -14, infinity: 0x7c00 },
  BF16: { fractionBits: 7, minExponent: -126, infinity: 0x7f80 },
};

const DOUBLE = new DataView(new ArrayBuffer(8));

/** Rounds to the nearest 16-bit float, with ties to even. Returns undefined if a finite value is too large for that. */
export function bitsOfHalf(value: number, datatype: HalfDatatype): number | undefined {
  const { fractionBits, minExponent, infinity } = LAYOUTS[datatype];
  if (Number.isNaN(value)) return infinity | (1 << (fractionBits - 1));
  DOUBLE.setFloat64(0, value);
  const top = DOUBLE.getUint16(0);
  const sign = top & 0x8000;
  if (!Number.isFinite(value)) return sign | infinity;
  const exponent = Math.max(((top & 0x7fff) >> 4) - 1023, minExponent);
  const steps = Math.abs(value) * 2 ** (fractionBits - exponent);
  const rounded = steps % 2 === 0.5 ? Math.floor(steps) : Math.round(steps);
  // The leading 1 of a normal value adds the missing 1 to the exponent's field, as does a carry from the rounding.
  const bits = ((exponent - minExponent) << fractionBits) + rounded;
  return bits < infinity ? sign | bits : undefined;
}

/** Converts an FP16 or BF16 tensor to FP32, which holds each value exactly. Any other tensor is returned as it is. */
export function widenHalves(tensor: RawTensor): RawTensor {
  if (tensor.datatype !== 'FP16' && tensor.datatype !== 'BF16') return tensor;
  const bits = dataOf(tensor) as Uint16Array;
  const wide =
    tensor.datatype === 'BF16' ? Uint32Array.from(bits, (value) => value << 16) : Float32Array.from(bits, valueOfHalf);
  return { ...tensor, datatype: 'FP32', bytes: bufferOf(wide) };
}

function valueOfHalf(bits: number): number {
  const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 0x1f, (bits & 0x3ff) / 1024];
  if (exponent === 0x1f) return fraction === 0 ? sign * Number.POSITIVE_INFINITY : Number.NaN;
  return exponent === 0 ? sign * fraction * 2 ** -14 : sign * (1 + fraction) * 2 ** (exponent - 15);
}
