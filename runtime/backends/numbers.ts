import type { Tensor } from '../step';
import { widenHalves } from '../tensors/half';
import { dataOf, toBytes } from '../tensors/tensor';

/** A numeric tensor's elements as plain numbers, whatever their width. */
export function numbersOf({ datatype, shape, data }: Tensor): Float32Array | Float64Array {
  const wide = dataOf(widenHalves({ name: '', datatype, shape, bytes: toBytes(data) }));
  return wide instanceof Float32Array ? wide : Float64Array.from(wide as ArrayLike<number | bigint>, Number);
}
