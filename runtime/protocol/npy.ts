import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { FixedDatatype } from '../tensors/datatypes';
import type { RawTensor } from '../tensors/tensor';
import { checkBinarySize } from './kserve-request';

const MAGIC = '\x93NUMPY';

const DATATYPE_OF_DTYPE = new Map<string, FixedDatatype>([
  ['|b1', 'BOOL'],
  ['|u1', 'UINT8'],
  ['<u2', 'UINT16'],
  ['<u4', 'UINT32'],
  ['<u8', 'UINT64'],
  ['|i1', 'INT8'],
  ['<i2', 'INT16'],
  ['<i4', 'INT32'],
  ['<i8', 'INT64'],
  ['<f2', 'FP16'],
  ['<f4', 'FP32'],
  ['<f8', 'FP64'],
]);

export function isNpy(file: Buffer): boolean {
  return file.length >= 12 && file.toString('latin1', 0, MAGIC.length) === MAGIC;
}

/** Reads what `numpy.save` writes for an array of numbers. Pickled content is never opened. */
export function readNpy(name: string, file: Buffer): RawTensor {
  const invalid = (problem: string) => new ServingError('INPUT_DATA', `input ${quote(name)} ${problem}`);
  if (!isNpy(file)) throw invalid('is not a .npy file; write it with numpy.save');
  const [start, length] = file[MAGIC.length] === 1 ? [10, file.readUInt16LE(8)] : [12, file.readUInt32LE(8)];
  const header = file.toString('latin1', start, start + length);

  const dtype = /'descr':\s*'([^']*)'/.exec(header)?.[1] ?? '';
  const datatype = DATATYPE_OF_DTYPE.get(dtype);
  if (!datatype)
    throw invalid(`has the dtype ${quote(dtype)}; save little-endian numbers or booleans, and send text as JSON`);
  if (/'fortran_order':\s*True/.test(header)) throw invalid('is in Fortran order; save numpy.ascontiguousarray(array)');
  const sizes = /'shape':\s*\(([\d\s,]*)\)/.exec(header)?.[1];
  if (sizes === undefined) throw invalid('has a damaged .npy header; save it again');

  const tensor = {
    name,
    datatype,
    shape: (sizes.match(/\d+/g) ?? []).map(Number),
    bytes: file.subarray(start + length),
  };
  checkBinarySize(tensor);
  return tensor;
}
