import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { dataOf, type RawTensor, splitRows, toBytes } from '../tensors/tensor';

/** Replaces a tensor by its largest values, as `value:index` or `value:index:label`, for each row. */
export function classify(tensor: RawTensor, count: number, isBatched: boolean, labels: readonly string[]): RawTensor {
  const { name, datatype, shape } = tensor;
  if (['BYTES', 'BOOL', 'FP16', 'BF16'].includes(datatype)) {
    throw new ServingError(
      'OUTPUT_ENCODING',
      `output ${quote(name)} is ${datatype}, which cannot be ranked; ask for it without classification`,
    );
  }
  const rows = (isBatched ? splitRows(tensor, new Array(shape[0]).fill(1)) : [tensor]).map((row) => {
    const values = Array.from(dataOf(row) as ArrayLike<number | bigint>, (value, index) => ({ value, index }));
    values.sort((a, b) => Number(b.value > a.value) - Number(b.value < a.value));
    return values.slice(0, count).map(({ value, index }) => {
      const score = datatype.startsWith('FP') ? Number(value).toFixed(6) : String(value);
      return Buffer.from(labels[index] ? `${score}:${index}:${labels[index]}` : `${score}:${index}`);
    });
  });
  const kept = rows[0]?.length ?? 0;
  return { name, datatype: 'BYTES', shape: isBatched ? [rows.length, kept] : [kept], bytes: toBytes(rows.flat()) };
}
