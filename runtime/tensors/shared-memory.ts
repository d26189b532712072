// Large tensors lie in one file in /dev/shm, which every worker inherits, and messages carry only their places in it.
// The file has no name and the front process does all the bookkeeping, so a process that is killed leaks nothing.
import { randomUUID } from 'node:crypto';
import { ftruncateSync, openSync, readSync, statfsSync, unlinkSync, writeSync } from 'node:fs';

const FOLDER = '/dev/shm';
const PAGE_BYTES = 4096;

/**
 * On AMD's EPYC, the kernel copies eight times slower to an address that is 1 to 31 bytes further into its page than the
 * source is. A large buffer from malloc starts 16 bytes into one, so a block must not start at a page's beginning.
 */
const OFFSET_IN_PAGE = 48;

/** The rest of /dev/shm is left to the models, since libraries such as torch fail when it is full. */
const SHARE = { ofFolder: 1 / 2, ofMemory: 1 / 16 };

/** What the extra front processes get. The pages that they have used are never given back. */
const SET_ASIDE = { share: 1 / 2, maxBytesEach: 2 ** 26 };

const TRIM_INTERVAL_MS = 5000;

/** A smaller tensor costs less inside its message than the two system calls that sharing it takes. */
export const MIN_SHARED_BYTES = 2 ** 15;

/** A stretch of the file. */
export type Extent = readonly [offset: number, length: number];

export function lengthOf(extents: readonly Extent[]): number {
  return extents.reduce((sum, [, length]) => sum + length, 0);
}

/** Fills `target` from the extents, one after another. */
export function readExtents(fd: number, extents: readonly Extent[], target: Buffer): Buffer {
  let filled = 0;
  for (const [offset, length] of extents) filled += readSync(fd, target, filled, length, offset);
  if (filled !== target.length) throw new Error('a tensor is missing from shared memory');
  return target;
}

/** Returns false if the bytes did not fit, because something else has filled /dev/shm. */
export function writeAt(fd: number, bytes: Buffer, offset: number): boolean {
  try {
    return writeSync(fd, bytes, 0, bytes.length, offset) === bytes.length;
  } catch {
    return false;
  }
}

/** A stretch that is in use for as long as anything holds it. */
export interface Block {
  /** The memory that it was allocated from, or for a block that another process has lent, the way to return it. */
  readonly memory: Pick<SharedMemory, 'fd' | 'free'>;
  readonly offset: number;
  length: number;
  holders: number;
}

export class SharedMemory {
  /** Returns undefined where there is no /dev/shm to write to, and tensors then travel inside their messages. */
  static open(memoryBytes: number, maxBytes = Number.POSITIVE_INFINITY): SharedMemory | undefined {
    try {
      const { bavail, bsize } = statfsSync(FOLDER);
      const path = `${FOLDER}/smserve-${randomUUID()}`;
      const fd = openSync(path, 'wx+', 0o600);
      unlinkSync(path);
      const capacity = Math.min(bavail * bsize * SHARE.ofFolder, memoryBytes * SHARE.ofMemory, maxBytes);
      const memory = new SharedMemory(fd, [0, capacity]);
      setInterval(() => memory.trim(), TRIM_INTERVAL_MS).unref();
      return memory;
    } catch {
      return undefined;
    }
  }

  /** The most memory that the file takes at present. */
  usedBytes = 0;
  /** The blocks that are in use, in the order of their offsets. */
  private readonly blocks: Block[] = [];
  private recentPeak = 0;

  /** `region` is the part of the file to allocate from. */
  constructor(
    readonly fd: number,
    private readonly region: Extent,
  ) {}

  /** Gives a region for good to one of `count` processes that allocate for themselves. It is empty if there is no room. */
  setAside(count: number): Extent {
    const length = Math.floor(Math.min((this.region[1] * SET_ASIDE.share) / count, SET_ASIDE.maxBytesEach));
    const block = this.allocate(length);
    return block ? [block.offset, length] : [0, 0];
  }

  /** Takes the first gap that fits, so that the same few pages are used again. It has no holder yet. */
  allocate(length: number): Block | undefined {
    const [start, capacity] = this.region;
    let [offset, index] = [startAfter(start), 0];
    for (const next of this.blocks) {
      if (offset + length <= next.offset) break;
      offset = startAfter(next.offset + next.length);
      index++;
    }
    if (offset + length > start + capacity) return undefined;
    const block = { memory: this, offset, length, holders: 0 };
    this.blocks.splice(index, 0, block);
    this.recentPeak = Math.max(this.recentPeak, endOf(block));
    this.usedBytes = Math.max(this.usedBytes, this.recentPeak);
    return block;
  }

  free(block: Block): void {
    this.blocks.splice(this.blocks.indexOf(block), 1);
  }

  /** Gives the pages of a past burst back to the system. */
  private trim(): void {
    if (this.recentPeak < this.usedBytes / 2) {
      ftruncateSync(this.fd, this.recentPeak);
      this.usedBytes = this.recentPeak;
    }
    const last = this.blocks.at(-1);
    this.recentPeak = last ? endOf(last) : 0;
  }
}

function startAfter(position: number): number {
  return Math.ceil(position / PAGE_BYTES) * PAGE_BYTES + OFFSET_IN_PAGE;
}

function endOf({ offset, length }: Block): number {
  return offset + length;
}
