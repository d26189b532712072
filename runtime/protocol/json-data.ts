import { isUtf8 } from 'node:buffer';
import { ServingError } from '../../core/base/errors';
import { plural, quote } from '../../core/base/text';
import { elementCount, formatShape } from '../../core/config/shapes';
import type { Datatype } from '../tensors/datatypes';
import { bitsOfHalf, type HalfDatatype } from '../tensors/half';
import { bufferOf, byteSize, dataOf, type RawTensor, slicesOf, toBytes } from '../tensors/tensor';
import { floatsAsText } from './float-text';
import { describeJson, exactText, isObject } from './json';
import { MAX_NESTING } from './number-scanner';

type Element = number | bigint | Buffer;

interface ElementReader {
  readonly expected: string;
  /** Returns undefined for a value that the datatype cannot hold. */
  read(value: unknown): Element | undefined;
}

function integers(min: number, max: number): ElementReader {
  return {
    expected: `whole numbers from ${min} to ${max}`,
    read: (value) =>
      typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max ? value : undefined,
  };
}

function longIntegers(min: bigint, max: bigint): ElementReader {
  return {
    expected: `whole numbers from ${min} to ${max}`,
    read(value) {
      const text = exactText(value) ?? '';
      const whole = Number.isSafeInteger(value)
        ? BigInt(value as number)
        : /^-?\d+$/.test(text)
          ? BigInt(text)
          : undefined;
      return whole !== undefined && whole >= min && whole <= max ? whole : undefined;
    },
  };
}

function floats(round: (value: number) => number, max: string): ElementReader {
  return {
    expected: `numbers of a size up to ${max}`,
    read(value) {
      if (typeof value === 'number') return Number.isFinite(round(value)) ? value : undefined;
      const text = exactText(value);
      return text === undefined ? undefined : Number(text);
    },
  };
}

const READERS: Partial<Record<Datatype, ElementReader>> = {
  BOOL: { expected: 'true or false', read: (value) => (typeof value === 'boolean' ? Number(value) : undefined) },
  UINT8: integers(0, 255),
  UINT16: integers(0, 65_535),
  UINT32: integers(0, 2 ** 32 - 1),
  UINT64: longIntegers(0n, 2n ** 64n - 1n),
  INT8: integers(-128, 127),
  INT16: integers(-32_768, 32_767),
  INT32: integers(-(2 ** 31), 2 ** 31 - 1),
  INT64: longIntegers(-(2n ** 63n), 2n ** 63n - 1n),
  FP32: floats(Math.fround, '3.4e38'),
  FP64: floats(Number, '1.8e308'),
  BYTES: { expected: 'strings', read: (value) => (typeof value === 'string' ? Buffer.from(value) : undefined) },
};

function halves(datatype: HalfDatatype, max: string): ElementReader {
  const { expected, read } = floats(Number, max);
  return {
    expected,
    read(value) {
      const wide = read(value);
      return wide === undefined ? undefined : bitsOfHalf(wide as number, datatype);
    },
  };
}

/** Plain JSON also takes the 16-bit floats, which Triton refuses in a KServe request. */
const PLAIN_READERS = { ...READERS, FP16: halves('FP16', '65504'), BF16: halves('BF16', '3.38e38') };

/** Reads an input's `data`, flat or nested. Nothing is cast: a value that its datatype cannot hold is an error. */
export function readJsonData({ name, datatype, shape }: Omit<RawTensor, 'bytes'>, data: unknown): Buffer {
  const invalid = (problem: string) => new ServingError('INPUT_DATA', `input ${quote(name)} ${problem}`);
  const reader = READERS[datatype];
  if (!reader) throw invalid(`is ${datatype}, which JSON cannot carry; send it as binary data`);
  if (!Array.isArray(data)) throw invalid(`needs "data" to be an array, got ${describeJson(data)}`);

  // Counting first means that a huge declared shape never allocates anything.
  const count = countValues(data, MAX_NESTING);
  if (Number.isNaN(count)) throw invalid(`has "data" nested more than ${MAX_NESTING} deep`);
  if (count !== elementCount(shape)) {
    throw invalid(`has shape ${formatShape(shape)}, which takes ${plural(elementCount(shape), 'value')}, got ${count}`);
  }
  return readElements({ name, datatype, shape }, data, reader, (_value, index) => ` at index ${index}`);
}

/** Reads an input of plain JSON, whose lists are known to be nested exactly as `shape` says. */
export function readNestedData(head: Omit<RawTensor, 'bytes'>, data: readonly unknown[]): Buffer {
  const { datatype, shape } = head;
  return readElements(head, data, PLAIN_READERS[datatype] as ElementReader, (value, index) => {
    const path = shape.map((size, axis) => `[${Math.floor(index / elementCount(shape.slice(axis + 1))) % size}]`);
    return `${shape.length > 0 ? ' at ' : ''}${path.join('')}${adviceFor(value, datatype)}`;
  });
}

function adviceFor(value: unknown, datatype: Datatype): string {
  if (value === null) return `; fill in the missing value${/^(FP|BF)/.test(datatype) ? ', or write NaN' : ''}`;
  if (isObject(value)) return '; send the values alone, in lists';
  if (datatype === 'BYTES') return '; put it in quotes';
  return typeof value === 'string' && /^(-?[\d.]+(e[-+]?\d+)?|NaN|-?Infinity|true|false)$/.test(value)
    ? '; remove the quotes'
    : '';
}

/** `explain` completes the message about a value that the datatype cannot hold. */
function readElements(
  { name, datatype, shape }: Omit<RawTensor, 'bytes'>,
  data: readonly unknown[],
  reader: ElementReader,
  explain: (value: unknown, index: number) => string,
): Buffer {
  // Small Buffers come from Node's pool, whereas allocating a typed array would cost more than filling it.
  const bytes = datatype === 'BYTES' ? undefined : Buffer.allocUnsafe(byteSize(datatype, shape));
  const elements = bytes ? dataOf({ datatype, bytes }) : new Array<Buffer>(elementCount(shape));
  let index = 0;
  const fill = (values: readonly unknown[]): void => {
    for (const value of values) {
      if (Array.isArray(value)) {
        fill(value);
        continue;
      }
      const element = reader.read(value);
      if (element === undefined) {
        throw new ServingError(
          'INPUT_DATA',
          `input ${quote(name)} is ${datatype}, which takes ${reader.expected}, got ${describeJson(value)}${explain(value, index)}`,
        );
      }
      (elements as Element[])[index++] = element;
    }
  };
  fill(data);
  return bytes ?? toBytes(elements);
}

/** Counts the values in nested arrays. Returns NaN if they are nested deeper than `depthLeft`. */
function countValues(values: readonly unknown[], depthLeft: number): number {
  if (depthLeft === 0) return Number.NaN;
  let count = 0;
  for (const value of values) count += Array.isArray(value) ? countValues(value, depthLeft - 1) : 1;
  return count;
}

export function fitsInJson(tensor: RawTensor): boolean {
  if (tensor.datatype !== 'BYTES') return tensor.datatype in READERS;
  // An object for each of millions of elements would take far more memory than the tensor does.
  for (const slice of slicesOf(tensor, 2 ** 15))
    if (!(dataOf(slice) as Uint8Array[]).every((element) => isUtf8(element))) return false;
  return true;
}

/**
 * Returns an output's elements as comma-separated JSON values. NaN and the infinities are unquoted, as Python reads
 * them.
 */
export function writeJsonData(tensor: RawTensor): string {
  if (!fitsInJson(tensor)) {
    const reason = tensor.datatype === 'BYTES' ? 'holds bytes that are not text' : `is ${tensor.datatype}`;
    throw new ServingError(
      'OUTPUT_ENCODING',
      `output ${quote(tensor.name)} ${reason}, which JSON cannot carry; ask for it with "parameters": {"binary_data": true}`,
    );
  }
  const data = dataOf(tensor);
  if (Array.isArray(data)) return data.map((element) => JSON.stringify(bufferOf(element).toString())).join(',');
  if (tensor.datatype === 'BOOL') return Array.from(data as Uint8Array, Boolean).join(',');
  if (data instanceof Float32Array) return floatsAsText(data);
  // `join` would drop the sign of a negative zero.
  const isNegativeZero = (value: number) => Object.is(value, -0);
  if (data instanceof Float64Array && data.some(isNegativeZero)) {
    return Array.from(data, (value) => (isNegativeZero(value) ? '-0.0' : value)).join(',');
  }
  return data.join(',');
}
