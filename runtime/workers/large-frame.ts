// Reads the tensors of a frame that is too large to be taken whole. Those of a request that is over its limit are skipped
// as they arrive, so they never take the front process's memory, and the other requests of the batch keep theirs.
import { type ErrorData, ServingError } from '../../core/base/errors';
import { MAX_RESPONSE_VARIABLE } from '../../core/base/platform';
import { megabytes } from '../../core/base/text';

/** A tensor as a frame's JSON describes it. */
export interface TensorHead {
  readonly size: number;
  bytes?: Buffer;
}

interface Stretch {
  /** Where the bytes go. Without one, they are skipped. */
  readonly target?: Buffer;
  readonly size: number;
}

export class LargeFrame {
  /** What is still to be read, with the next stretch last. */
  private readonly stretches: Stretch[] = [];
  private filled = 0;

  /** Fills in `parts` as their bytes arrive. `padded` gives the length that a tensor has in the frame. */
  constructor(
    parts: readonly { tensors: TensorHead[]; error?: ErrorData }[],
    maxPartBytes: number,
    padded: (size: number) => number,
  ) {
    for (const part of parts) {
      const partBytes = part.tensors.reduce((sum, { size }) => sum + size, 0);
      for (const tensor of part.tensors) {
        if (partBytes <= maxPartBytes) tensor.bytes = Buffer.allocUnsafe(tensor.size);
        if (tensor.size > 0) this.stretches.push({ target: tensor.bytes, size: padded(tensor.size) });
      }
      if (partBytes > maxPartBytes) Object.assign(part, { tensors: [], error: tooLarge(partBytes, maxPartBytes) });
    }
    this.stretches.reverse();
  }

  get isComplete(): boolean {
    return this.stretches.length === 0;
  }

  /** Consumes the start of a chunk, and returns how many bytes that was. */
  read(chunk: Buffer): number {
    const { target, size } = this.stretches.at(-1) as Stretch;
    const taken = Math.min(chunk.length, size - this.filled);
    if (target && this.filled < target.length) chunk.copy(target, this.filled, 0, taken);
    this.filled = (this.filled + taken) % size;
    if (this.filled === 0) this.stretches.pop();
    return taken;
  }
}

function tooLarge(bytes: number, maxBytes: number): ErrorData {
  return new ServingError(
    'RESPONSE_TOO_LARGE',
    `it gave ${megabytes(bytes)} of tensors for one request, and the limit is ${megabytes(maxBytes)}; return less, or raise ${MAX_RESPONSE_VARIABLE}`,
  ).toData();
}
