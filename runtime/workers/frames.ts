// A frame is two 32-bit little-endian sizes (JSON, then all that follows the sizes), the message as JSON, and the
// bytes of each tensor in `parts[].tensors[]`. Every piece is padded to 8 bytes, so tensors can be used in place.
// A tensor that lies in shared memory has no bytes in the frame, and its extents under `at`.
import type { Writable } from 'node:stream';
import type { Extent } from '../tensors/shared-memory';
import type { RawTensor } from '../tensors/tensor';
import { LargeFrame } from './large-frame';

const SIZES_BYTES = 8;
const ALIGNMENT = 8;
const PADDING = Buffer.alloc(ALIGNMENT);

/** Below this size, copying the tensors into the frame costs less than writing them as separate pieces. */
const COPY_LIMIT_BYTES = 32 * 1024;

/** No sound message has more JSON than this, and parsing more would block the reader for seconds. */
const MAX_JSON_BYTES = 2 ** 27;

/** The limit on the tensors that a message carries for one request. */
export interface PartLimit<Message> {
  readonly maxBytes: number;
  /** The number of requests that each of a message's parts stands for. */
  requestsPerPart(message: Message): number;
}

/** A tensor on its way into a frame or out of one. */
export interface WireTensor extends RawTensor {
  bytes: Buffer;
  at?: readonly Extent[];
}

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

export function writeFrame(stream: Writable, message: Framed): void {
  const contents: Buffer[] = [];
  let contentBytes = 0;
  const describe = (tensor: WireTensor) => {
    const { name, datatype, shape, at = tensor.shared?.extents } = tensor;
    if (at) return { name, datatype, shape, size: 0, at };
    const { bytes } = tensor;
    contents.push(bytes);
    contentBytes += padded(bytes.length);
    return { name, datatype, shape, size: bytes.length };
  };
  // The message is copied and then changed, because a spread with overrides is many times slower.
  const head: { parts?: readonly object[] } = { ...message };
  head.parts = message.parts?.map((part) => {
    const copy: { tensors: readonly object[] } = { ...part };
    copy.tensors = part.tensors.map(describe);
    return copy;
  });
  const json = JSON.stringify(head);
  const jsonBytes = Buffer.byteLength(json);
  const isCopied = contentBytes < COPY_LIMIT_BYTES;

  // The buffer need not be cleared, because its padding is never read.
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
    stream.write(frame);
    return;
  }
  const pieces = [
    frame,
    ...contents.flatMap((content) => [content, PADDING.subarray(0, padded(content.length) - content.length)]),
  ];
  stream.cork();
  for (const piece of pieces) stream.write(piece);
  stream.uncork();
}

/** Reassembles messages from a stream's chunks, which may be split at any byte. */
export class FrameReader<Message extends Framed> {
  /** The buffer for a frame that spans chunks. Until the frame's size is known, it holds only the two sizes. */
  private partial: Buffer | undefined = undefined;
  private filled = 0;
  private large: { readonly message: Message; readonly frame: LargeFrame } | undefined = undefined;

  /** With a `limit`, a part that exceeds it is delivered with an error in place of its tensors. */
  constructor(
    private readonly deliver: (message: Message) => void,
    private readonly limit?: PartLimit<Message>,
  ) {}

  /** The unfilled part of the current frame. A socket can read straight into it, which avoids a copy. */
  get remaining(): Buffer | undefined {
    return this.partial?.subarray(this.filled);
  }

  /**
   * Consumes a chunk. `isBorrowed` means that its memory is reused after the call, so frames must be copied out of it.
   */
  read(chunk: Buffer, isBorrowed = false): void {
    for (let offset = 0; offset < chunk.length; ) {
      if (this.large) {
        offset += this.large.frame.read(chunk.subarray(offset));
        this.deliverLargeIfComplete();
        continue;
      }
      if (!this.partial) {
        const left = chunk.length - offset;
        const size = left < SIZES_BYTES ? SIZES_BYTES : this.sizeToTake(chunk, offset);
        if (size <= left && !isBorrowed) {
          this.parse(chunk.subarray(offset, offset + size));
          offset += size;
          continue;
        }
        this.partial = Buffer.allocUnsafe(size);
        this.filled = 0;
      }
      const { partial } = this;
      const isInPlace = chunk.buffer === partial.buffer && chunk.byteOffset === partial.byteOffset + this.filled;
      const taken = isInPlace ? chunk.length : chunk.copy(partial, this.filled, offset);
      offset += taken;
      this.filled += taken;
      if (this.filled < partial.length) return;
      const size = this.sizeToTake(partial, 0);
      this.partial = partial.length < size ? Buffer.concat([partial], size) : undefined;
      if (!this.partial) this.parse(partial);
    }
  }

  /** Returns the size of the frame that starts at `offset`, or only of its JSON if a part could be over the limit. */
  private sizeToTake(bytes: Buffer, offset: number): number {
    const size = bytes.readUInt32LE(offset + 4);
    if (!this.limit) return SIZES_BYTES + size;
    const jsonSize = bytes.readUInt32LE(offset);
    if (jsonSize > MAX_JSON_BYTES) throw new Error(`it declares ${jsonSize} bytes of JSON`);
    return SIZES_BYTES + (size > this.limit.maxBytes ? padded(jsonSize) : size);
  }

  private parse(frame: Buffer): void {
    if (!this.limit || frame.length === SIZES_BYTES + frame.readUInt32LE(4)) {
      this.deliver(parseFrame(frame) as Message);
      return;
    }
    const message = JSON.parse(frame.toString('utf8', SIZES_BYTES, SIZES_BYTES + frame.readUInt32LE(0)));
    const maxBytes = this.limit.maxBytes * this.limit.requestsPerPart(message);
    this.large = { message, frame: new LargeFrame(message.parts ?? [], maxBytes, padded) };
    this.deliverLargeIfComplete();
  }

  private deliverLargeIfComplete(): void {
    if (!this.large?.frame.isComplete) return;
    const { message } = this.large;
    this.large = undefined;
    this.deliver(message);
  }
}

function parseFrame(frame: Buffer): Framed {
  const jsonSize = frame.readUInt32LE(0);
  const message = JSON.parse(frame.toString('utf8', SIZES_BYTES, SIZES_BYTES + jsonSize));
  let offset = SIZES_BYTES + padded(jsonSize);
  for (const part of message.parts ?? []) {
    part.tensors = part.tensors.map(
      ({ name, datatype, shape, size, at }: WireTensor & { size: number }): WireTensor => {
        const bytes = frame.subarray(offset, offset + size);
        offset += padded(size);
        return { name, datatype, shape, bytes, at };
      },
    );
  }
  return message;
}
