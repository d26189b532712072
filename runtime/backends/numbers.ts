import type { Tensor } from '../step';
import { widenHalves } from '../tensors/half';
import { dataOf, toBytes } from '../tensors/tensor';

/** A numeric tensor's elements as plain numbers, whatever their width. */
export function numbersOf({ datatype, shape, data }: Tensor): Float32Array | Float64Array {
  const wide = dataOf(widenHalves({ name: '', datatype, shape, bytes: toBytes(data) }));
  if (wide instanceof Float32Array) return wide;
  const numbers = new Float64Array(wide.length);
  for (let index = 0; index < wide.length; index++) numbers[index] = Number(wide[index]);
  return numbers;
}
