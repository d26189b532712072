import { closeSync, fstatSync, openSync, readSync } from 'node:fs';

const WINDOW_BYTES = 16 * 1024;
const MAX_TEXT_BYTES = 64 * 1024;
const FIXED_SIZES: Readonly<Record<number, number>> = { 1: 8, 5: 4 };

/** A field of a protobuf message: its value if it is a number, and otherwise the range of its bytes in the file. */
export interface Field {
  readonly number: number;
  readonly value: number;
  readonly start: number;
  readonly end: number;
}

/** Thrown for a file that is not in the expected format, or that is truncated. */
export class DamagedFile extends Error {}

/** Walks a protocol buffer on disk and skips the weights. A protobuf library would need the whole file in memory. */
export class ProtobufFile {
  /** Opens the file for as long as `read` takes. */
  static read<T>(path: string, read: (file: ProtobufFile, whole: Field) => T): T {
    const descriptor = openSync(path, 'r');
    try {
      return read(new ProtobufFile(descriptor), { number: 0, value: 0, start: 0, end: fstatSync(descriptor).size });
    } finally {
      closeSync(descriptor);
    }
  }

  private readonly window = Buffer.alloc(WINDOW_BYTES);
  private windowStart = 0;
  private windowEnd = 0;
  private position = 0;

  private constructor(private readonly descriptor: number) {}

  /** The fields of a message that have these numbers. A message that is absent has none. */
  fields(message: Field | undefined, ...numbers: number[]): Field[] {
    const found: Field[] = [];
    for (this.position = message?.start ?? 0; message && this.position < message.end; ) {
      const tag = this.varint();
      const [number, wireType] = [Math.floor(tag / 8), tag % 8];
      const value = wireType === 0 || wireType === 2 ? this.varint() : 0;
      const size = wireType === 0 ? 0 : wireType === 2 ? value : FIXED_SIZES[wireType];
      if (number < 1 || size === undefined || size < 0) throw new DamagedFile('it is in another format');
      if (this.position + size > message.end) throw new DamagedFile('it is cut short, or in another format');
      if (numbers.includes(number)) found.push({ number, value, start: this.position, end: this.position + size });
      this.position += size;
    }
    return found;
  }

  /** Follows a path of field numbers into nested messages. */
  field(message: Field | undefined, ...path: number[]): Field | undefined {
    return path.reduce((inner, number) => this.fields(inner, number).at(-1), message);
  }

  text(field: Field | undefined): string {
    const bytes = Buffer.alloc(field ? Math.min(field.end - field.start, MAX_TEXT_BYTES) : 0);
    for (let index = 0; index < bytes.length; index++) bytes[index] = this.byteAt((field?.start ?? 0) + index);
    return bytes.toString();
  }

  /** Reads a varint. Any negative number is returned as -1, the only negative value that a dimension can have. */
  private varint(): number {
    for (let [value, count] = [0, 0]; count < 10; count++) {
      const byte = this.byteAt(this.position++);
      value += (byte & 0x7f) * 128 ** count;
      if (byte < 0x80) return count === 9 ? -1 : value;
    }
    throw new DamagedFile('it is in another format');
  }

  private byteAt(position: number): number {
    if (position < this.windowStart || position >= this.windowEnd) {
      this.windowStart = position;
      this.windowEnd = position + readSync(this.descriptor, this.window, 0, WINDOW_BYTES, position);
      if (this.windowEnd === position) throw new DamagedFile('it is cut short');
    }
    return this.window[position - this.windowStart] as number;
  }
}
