import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { dataOf, type RawTensor, splitRows, toBytes } from '../tensors/tensor';

const BLOCK_SIZE = 2 ** 16;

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
    return largestOf(dataOf(row) as ArrayLike<number | bigint>, count).map(({ value, index }) => {
      const score = datatype.startsWith('FP') ? Number(value).toFixed(6) : String(value);
      return Buffer.from(labels[index] ? `${score}:${index}:${labels[index]}` : `${score}:${index}`);
    });
  });
  const kept = rows[0]?.length ?? 0;
  return { name, datatype: 'BYTES', shape: isBatched ? [rows.length, kept] : [kept], bytes: toBytes(rows.flat()) };
}

interface Ranked {
  readonly value: number | bigint;
  readonly index: number;
}

/** Ranks a block at a time and keeps only the best, since an object for each of millions of values would fill memory. */
function largestOf(values: ArrayLike<number | bigint>, count: number): Ranked[] {
  const best: Ranked[] = [];
  for (let index = 0; index < values.length; index++) {
    best.push({ value: values[index] as number | bigint, index });
    if (best.length < 2 * count + BLOCK_SIZE && index < values.length - 1) continue;
    best.sort((a, b) => Number(b.value > a.value) - Number(b.value < a.value)).splice(count);
  }
  return best;
}
