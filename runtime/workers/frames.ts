// A frame is two 32-bit little-endian sizes (JSON, then all that follows the sizes), the message as JSON, and the
// bytes of each tensor in `parts[].tensors[]`. Every piece is padded to 8 bytes, so tensors can be used in place.
import type { Writable } from 'node:stream';
import type { RawTensor } from '../tensors/tensor';

const SIZES_BYTES = 8;
const ALIGNMENT = 8;
const PADDING = Buffer.alloc(ALIGNMENT);

/** Below this, one copy costs less than a write of several pieces. */
const COPY_LIMIT_BYTES = 16 * 1024;

export interface Framed {
  readonly kind: string;
  readonly parts?: readonly { readonly tensors: readonly RawTensor[] }[];
}

function padded(size: number): number {
  return Math.ceil(size / ALIGNMENT) * ALIGNMENT;
}

export function writeFrame(stream: Writable, message: Framed): void {
  const contents: Buffer[] = [];
  const parts = message.parts?.map((part) => ({
    ...part,
    tensors: part.tensors.map(({ name, datatype, shape, bytes }) => {
      contents.push(bytes);
      return { name, datatype, shape, size: bytes.length };
    }),
  }));
  const json = Buffer.from(JSON.stringify({ ...message, parts }));

  const sizes = Buffer.allocUnsafe(SIZES_BYTES);
  const pieces: Buffer[] = [sizes];
  let total = 0;
  for (const content of [json, ...contents]) {
    const gap = padded(content.length) - content.length;
    pieces.push(content);
    if (gap > 0) pieces.push(PADDING.subarray(0, gap));
    total += content.length + gap;
  }
  sizes.writeUInt32LE(json.length, 0);
  sizes.writeUInt32LE(total, 4);

  if (total < COPY_LIMIT_BYTES) {
    stream.write(Buffer.concat(pieces));
    return;
  }
  stream.cork();
  for (const piece of pieces) stream.write(piece);
  stream.uncork();
}

/** Returns a function that takes a stream's chunks, cut anywhere, and delivers each whole message. */
export function frameReader<Message extends Framed>(deliver: (message: Message) => void): (chunk: Buffer) => void {
  let chunks: Buffer[] = [];
  let held = 0;
  let needed = SIZES_BYTES;
  return (chunk) => {
    chunks.push(chunk);
    held += chunk.length;
    if (held < needed) return;
    let rest = chunks.length === 1 ? chunk : Buffer.concat(chunks, held);
    for (;;) {
      needed = SIZES_BYTES + (rest.length < SIZES_BYTES ? 0 : rest.readUInt32LE(4));
      if (rest.length < needed) break;
      deliver(parseFrame(rest.subarray(0, needed)) as Message);
      rest = rest.subarray(needed);
    }
    chunks = rest.length > 0 ? [rest] : [];
    held = rest.length;
  };
}

function parseFrame(frame: Buffer): Framed {
  const jsonSize = frame.readUInt32LE(0);
  const message = JSON.parse(frame.toString('utf8', SIZES_BYTES, SIZES_BYTES + jsonSize));
  let offset = SIZES_BYTES + padded(jsonSize);
  for (const part of message.parts ?? []) {
    part.tensors = part.tensors.map(({ name, datatype, shape, size }: RawTensor & { size: number }): RawTensor => {
      const bytes = frame.subarray(offset, offset + size);
      offset += padded(size);
      return { name, datatype, shape, bytes };
    });
  }
  return message;
}
