// A frame is two 32-bit little-endian sizes (JSON, then all that follows the sizes), the message as JSON, and the
// bytes of each tensor in `parts[].tensors[]`. Every piece is padded to 8 bytes, so tensors can be used in place.
import type { Writable } from 'node:stream';
import type { RawTensor } from '../tensors/tensor';

const SIZES_BYTES = 8;
const ALIGNMENT = 8;
const PADDING = Buffer.alloc(ALIGNMENT);

/** Below this, one copy costs less than a write of several pieces. */
const COPY_LIMIT_BYTES = 32 * 1024;

interface Part {
  readonly tensors: readonly RawTensor[];
}

export interface Framed {
  readonly kind: string;
  readonly parts?: readonly Part[];
}

function padded(size: number): number {
  return Math.ceil(size / ALIGNMENT) * ALIGNMENT;
}

/** `done` is called once the system has all of it. */
export function writeFrame(stream: Writable, message: Framed, done?: () => void): void {
  const contents: Buffer[] = [];
  let contentBytes = 0;
  const describe = ({ name, datatype, shape, bytes }: RawTensor) => {
    contents.push(bytes);
    contentBytes += padded(bytes.length);
    return { name, datatype, shape, size: bytes.length };
  };
  // A plain copy is cheap, and one that is made with changes is not.
  const head: { parts?: readonly object[] } = { ...message };
  head.parts = message.parts?.map((part) => {
    const copy: { tensors: readonly object[] } = { ...part };
    copy.tensors = part.tensors.map(describe);
    return copy;
  });
  const json = JSON.stringify(head);
  const jsonBytes = Buffer.byteLength(json);
  const isCopied = contentBytes < COPY_LIMIT_BYTES;

  // Its padding is never read.
  const frame = Buffer.allocUnsafe(SIZES_BYTES + padded(jsonBytes) + (isCopied ? contentBytes : 0));
  frame.writeUInt32LE(jsonBytes, 0);
  frame.writeUInt32LE(padded(jsonBytes) + contentBytes, 4);
  frame.write(json, SIZES_BYTES);
  if (isCopied) {
    let offset = SIZES_BYTES + padded(jsonBytes);
    for (const content of contents) {
      frame.set(content, offset);
      offset += padded(content.length);
    }
    stream.write(frame, done);
    return;
  }
  const pieces = [
    frame,
    ...contents.flatMap((content) => [content, PADDING.subarray(0, padded(content.length) - content.length)]),
  ];
  stream.cork();
  for (const [index, piece] of pieces.entries()) stream.write(piece, index === pieces.length - 1 ? done : undefined);
  stream.uncork();
}

/**
 * Returns a function that takes a stream's chunks, cut anywhere, and delivers each whole message. `isBorrowed` says that a
 * chunk's memory is used again after the call.
 */
export function frameReader<Message extends Framed>(
  deliver: (message: Message) => void,
  isBorrowed = false,
): (chunk: Buffer) => void {
  /** What is being filled across chunks: a frame, or until its size is known, its sizes. */
  let partial: Buffer | undefined;
  let filled = 0;
  return (chunk) => {
    for (let offset = 0; offset < chunk.length; ) {
      if (!partial) {
        const left = chunk.length - offset;
        const size = SIZES_BYTES + (left < SIZES_BYTES ? 0 : chunk.readUInt32LE(offset + 4));
        if (size <= left && !isBorrowed) {
          deliver(parseFrame(chunk.subarray(offset, offset + size)) as Message);
          offset += size;
          continue;
        }
        [partial, filled] = [Buffer.allocUnsafe(size), 0];
      }
      const copied = chunk.copy(partial, filled, offset);
      [offset, filled] = [offset + copied, filled + copied];
      if (filled < partial.length) return;
      const whole: Buffer = partial;
      const size = SIZES_BYTES + whole.readUInt32LE(4);
      partial = whole.length < size ? Buffer.concat([whole], size) : undefined;
      if (!partial) deliver(parseFrame(whole) as Message);
    }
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
