import { randomFillSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ServingError } from '../../core/base/errors';
import { plural, quote } from '../../core/base/text';
import { elementCount, formatShape } from '../../core/config/shapes';
import type { SampleTensor } from '../../core/config/types';
import { type Datatype, datatypeOf } from '../tensors/datatypes';
import { bufferOf, byteSize, type RawTensor, splitElements } from '../tensors/tensor';

/** A sample's size is limited because the front process builds it in its own memory. */
const MAX_ELEMENTS = 2 ** 26;

/** Returns a tensor of zeros. For BYTES those are empty strings, whose 4-byte lengths are zeros too. */
export function zeroTensor(name: string, datatype: Datatype, shape: readonly number[]): RawTensor {
  return { name, datatype, shape, bytes: Buffer.alloc(byteSize(datatype === 'BYTES' ? 'UINT32' : datatype, shape)) };
}

/**
 * Builds one row from its description in a config, for a warm-up input or an initial state. Its data file, if it has
 * one, is read from `folder`.
 */
export function sampleTensor(name: string, sample: SampleTensor, isBatched: boolean, folder: string): RawTensor {
  const invalid = (problem: string, options?: ErrorOptions) =>
    new ServingError('CONFIG_INVALID', `${quote(name)} ${problem}`, options);
  if (sample.data_type === 'TYPE_INVALID' || sample.dims.some((size) => size < 0))
    throw invalid('needs a data_type, and dims with no -1');
  if (elementCount(sample.dims) > MAX_ELEMENTS)
    throw invalid(`has dims ${formatShape(sample.dims)}, and may have ${MAX_ELEMENTS} elements; make it smaller`);
  const zeros = zeroTensor(name, datatypeOf(sample.data_type), isBatched ? [1, ...sample.dims] : sample.dims);
  const { datatype, shape } = zeros;
  const file = sample.input_data_file ?? sample.data_file;
  if (!file) return sample.random_data ? { ...zeros, bytes: randomBytes(zeros) } : zeros;

  let bytes: Buffer;
  try {
    bytes = readFileSync(join(folder, file));
  } catch (error) {
    throw invalid(`has the data file ${quote(file)}, which cannot be read from ${folder}`, { cause: error });
  }
  // As in Triton, a file of numbers may be longer than needed.
  const fits =
    datatype === 'BYTES' ? splitElements(bytes)?.length === elementCount(shape) : bytes.length >= zeros.bytes.length;
  if (!fits)
    throw invalid(
      `is ${datatype} ${formatShape(sample.dims)}, which the ${plural(bytes.length, 'byte')} of ${quote(file)} do not hold`,
    );
  return { ...zeros, bytes: datatype === 'BYTES' ? bytes : bytes.subarray(0, zeros.bytes.length) };
}

/** Returns random values that are valid for the datatype. Random bits would include NaNs and invalid booleans. */
function randomBytes({ datatype, shape, bytes }: RawTensor): Buffer {
  const length = elementCount(shape);
  if (datatype === 'FP32') return bufferOf(Float32Array.from({ length }, Math.random));
  if (datatype === 'FP64') return bufferOf(Float64Array.from({ length }, Math.random));
  if (datatype === 'BYTES') return bytes;
  const mask = { BOOL: 1, FP16: 0x3b, BF16: 0x3f }[datatype as string] ?? 0xff;
  return bufferOf(randomFillSync(new Uint8Array(bytes.length)).map((byte) => byte & mask));
}
