import { elementCount } from '../../core/config/shapes';
import { ARRAY_TYPES, type Datatype, type FixedDatatype, type TensorData } from './datatypes';
import { SharedBytes } from './shared-bytes';

const LENGTH_BYTES = 4;

/**
 * A tensor in its wire format: row-major and little-endian, with each BYTES element prefixed by its 32-bit length. This
 * is also KServe's binary format, so binary requests pass through without conversion.
 */
export interface RawTensor {
  readonly name: string;
  readonly datatype: Datatype;
  readonly shape: readonly number[];
  readonly bytes: Buffer;
  /** This is set for a tensor that lies in shared memory. Its `bytes` are then read from there at their first use. */
  readonly shared?: SharedBytes;
}

class SharedTensor implements RawTensor {
  private copy: Buffer | undefined = undefined;

  constructor(
    readonly name: string,
    readonly datatype: Datatype,
    readonly shape: readonly number[],
    readonly shared: SharedBytes,
  ) {}

  get bytes(): Buffer {
    this.copy ??= this.shared.read();
    return this.copy;
  }
}

/** A tensor's bytes, wherever they lie. */
export type Content = Buffer | SharedBytes;

export function tensorOf(name: string, datatype: Datatype, shape: readonly number[], content: Content): RawTensor {
  return content instanceof SharedBytes
    ? new SharedTensor(name, datatype, shape, content)
    : { name, datatype, shape, bytes: content };
}

export function contentOf(tensor: RawTensor): Content {
  return tensor.shared ?? tensor.bytes;
}

export function sizeOf(tensor: RawTensor): number {
  return contentOf(tensor).length;
}

/** Gives a tensor another shape or name. A spread would lose the bytes of one that lies in shared memory. */
export function reshaped(tensor: RawTensor, shape: readonly number[], name = tensor.name): RawTensor {
  return tensorOf(name, tensor.datatype, shape, contentOf(tensor));
}

/** Copies a tensor out of shared memory, if it lies there. */
export function inOwnMemory(tensor: RawTensor): RawTensor {
  return tensor.shared ? tensorOf(tensor.name, tensor.datatype, tensor.shape, tensor.bytes) : tensor;
}

export function byteSize(datatype: FixedDatatype, shape: readonly number[]): number {
  return elementCount(shape) * ARRAY_TYPES[datatype].BYTES_PER_ELEMENT;
}

export function bufferOf(view: ArrayBufferView): Buffer {
  return Buffer.from(view.buffer, view.byteOffset, view.byteLength);
}

export function toBytes(data: TensorData[Datatype]): Buffer {
  if (!Array.isArray(data)) return bufferOf(data);
  const bytes = Buffer.allocUnsafe(data.reduce((sum, element) => sum + LENGTH_BYTES + element.length, 0));
  let offset = 0;
  for (const element of data) {
    offset = bytes.writeUInt32LE(element.length, offset);
    bytes.set(element, offset);
    offset += element.length;
  }
  return bytes;
}

/** Returns a tensor's elements as an array. It shares the tensor's memory if that is aligned for the datatype. */
export function dataOf({ datatype, bytes }: Pick<RawTensor, 'datatype' | 'bytes'>): TensorData[Datatype] {
  if (datatype === 'BYTES') return splitElements(bytes) ?? [];
  const ArrayType = ARRAY_TYPES[datatype];
  const aligned = bytes.byteOffset % ArrayType.BYTES_PER_ELEMENT === 0 ? bytes : new Uint8Array(bytes);
  return new ArrayType(aligned.buffer as ArrayBuffer, aligned.byteOffset, bytes.length / ArrayType.BYTES_PER_ELEMENT);
}

/** Returns the elements of a BYTES tensor, or undefined if a length prefix runs past the end. */
export function splitElements(bytes: Buffer): Buffer[] | undefined {
  const elements: Buffer[] = [];
  for (let offset = 0; offset < bytes.length; ) {
    const start = offset + LENGTH_BYTES;
    if (start > bytes.length) return undefined;
    offset = start + bytes.readUInt32LE(offset);
    if (offset > bytes.length) return undefined;
    elements.push(bytes.subarray(start, offset));
  }
  return elements;
}

/** Counts and validates elements as `splitElements` does, but without allocating, since a body can have millions. */
export function countElements(bytes: Buffer): number | undefined {
  let [count, offset] = [0, 0];
  for (; offset + LENGTH_BYTES <= bytes.length; count++) offset += LENGTH_BYTES + bytes.readUInt32LE(offset);
  return offset === bytes.length ? count : undefined;
}

/** Cuts a tensor into flat ones of at most `count` elements. There is always at least one. */
export function* slicesOf(tensor: RawTensor, count: number): Generator<RawTensor> {
  const { name, datatype, bytes } = tensor;
  if (bytes.length <= count) return yield tensor;
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    let taken = 0;
    if (datatype !== 'BYTES') {
      taken = Math.min(count, (bytes.length - start) / byteSize(datatype, []));
      end += byteSize(datatype, [taken]);
    } else for (; taken < count && end < bytes.length; taken++) end += LENGTH_BYTES + bytes.readUInt32LE(end);
    yield { name, datatype, shape: [taken], bytes: bytes.subarray(start, end) };
  }
}

/** Joins tensors that differ only in their first dimension. */
export function joinRows(all: readonly [RawTensor, ...RawTensor[]]): RawTensor {
  const [{ name, datatype, shape }] = all;
  const rows = all.reduce((sum, tensor) => sum + (tensor.shape[0] ?? 0), 0);
  return tensorOf(name, datatype, shape.with(0, rows), joinContents(all.map(contentOf)));
}

export function joinContents(pieces: readonly Content[]): Content {
  if (pieces.every((piece) => piece instanceof SharedBytes)) return SharedBytes.join(pieces);
  return joinBytes(pieces.map((piece) => (piece instanceof SharedBytes ? piece.read() : piece)));
}

/** Concatenates buffers. No copy is made if they are already adjacent, as those from one frame often are. */
function joinBytes(pieces: readonly Buffer[]): Buffer {
  const [first] = pieces as [Buffer];
  let end = first.byteOffset;
  for (const piece of pieces) {
    if (piece.byteOffset !== end || piece.buffer !== first.buffer) return Buffer.concat(pieces);
    end += piece.length;
  }
  return Buffer.from(first.buffer, first.byteOffset, end - first.byteOffset);
}

/** Cuts a tensor along its first dimension, into pieces of the given numbers of rows. */
export function splitRows(tensor: RawTensor, rowCounts: readonly number[]): RawTensor[] {
  const { name, datatype } = tensor;
  let offset = 0;
  return rowCounts.map((rows) => {
    const shape = tensor.shape.with(0, rows);
    const start = offset;
    if (datatype !== 'BYTES') offset += byteSize(datatype, shape);
    else
      for (let left = elementCount(shape); left > 0; left--) offset += LENGTH_BYTES + tensor.bytes.readUInt32LE(offset);
    return tensorOf(name, datatype, shape, contentOf(tensor).subarray(start, offset));
  });
}
