import { bufferOf, dataOf, type RawTensor } from './tensor';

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
