import { ServingError } from '../../core/base/errors';
import { type Block, type Extent, lengthOf, readExtents } from './shared-memory';

/** The bytes of a tensor in shared memory. They can be cut and joined without being read. */
export class SharedBytes {
  static join(all: readonly SharedBytes[]): SharedBytes {
    return new SharedBytes(
      all.flatMap(({ extents }) => extents),
      all.flatMap(({ blocks }) => blocks),
    );
  }

  readonly length: number;

  /** Each extent lies in the block that has the same index. */
  constructor(
    readonly extents: readonly Extent[],
    readonly blocks: readonly Block[],
  ) {
    this.length = lengthOf(extents);
  }

  subarray(start: number, end: number): SharedBytes {
    const [extents, blocks]: [Extent[], Block[]] = [[], []];
    let passed = 0;
    for (const [index, [offset, length]] of this.extents.entries()) {
      const [from, to] = [Math.max(start - passed, 0), Math.min(end - passed, length)];
      passed += length;
      if (from >= to) continue;
      extents.push([offset + from, to - from]);
      blocks.push(this.blocks[index] as Block);
    }
    return new SharedBytes(extents, blocks);
  }

  read(): Buffer {
    this.assertHeld();
    const [first] = this.blocks;
    const target = Buffer.allocUnsafe(this.length);
    return first ? readExtents(first.memory.fd, this.extents, target) : target;
  }

  /** A step may come too late for its input when another step has failed. The memory is then another request's. */
  assertHeld(): void {
    if (this.blocks.some(({ holders }) => holders === 0))
      throw new ServingError('CANCELLED', 'the request that made this tensor has ended');
  }
}
