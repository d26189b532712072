import { statfsSync, statSync } from 'node:fs';
import { megabytes, quote } from '../base/text';

export const UNPACK_LIMITS = { entries: 200_000, bytes: 512 * 2 ** 30, depth: 64, ratio: 1000 };

/** Below this size a high compression ratio does no harm, and small models full of zeros do have one. */
const RATIO_FROM_BYTES = 2 ** 30;

/** Adds up an archive's entries from their headers, and throws before an entry that would pass a limit is written. */
export class UnpackBudget {
  private readonly freeBytes: number;
  private readonly packedBytes: number;
  private entries = 0;
  private bytes = 0;

  constructor(
    file: string,
    private readonly directory: string,
  ) {
    this.packedBytes = statSync(file).size;
    const { bavail, bsize } = statfsSync(directory);
    this.freeBytes = bavail * bsize;
  }

  admit(path: string, size: number): void {
    const parts = path.split(/[\\/]/);
    if (parts.includes('..') || /^([a-z]:)?[\\/]/i.test(path))
      throw new Error(
        `entry ${quote(path)} would land outside the folder; pack it again from inside the model's folder`,
      );
    if (parts.length > UNPACK_LIMITS.depth)
      throw new Error(`entry ${quote(path)} is more than ${UNPACK_LIMITS.depth} folders deep; flatten it`);
    if (++this.entries > UNPACK_LIMITS.entries)
      throw new Error(`it has more than ${UNPACK_LIMITS.entries} entries; leave out what the model does not need`);
    this.bytes += size;
    if (this.bytes > UNPACK_LIMITS.bytes) {
      throw new Error(
        `with entry ${quote(path)} it unpacks to more than ${UNPACK_LIMITS.bytes / 2 ** 30} GB; leave out what the model does not need`,
      );
    }
    if (this.bytes > Math.max(RATIO_FROM_BYTES, this.packedBytes * UNPACK_LIMITS.ratio)) {
      throw new Error(
        `with entry ${quote(path)} it unpacks to ${megabytes(this.bytes)}, over ${UNPACK_LIMITS.ratio} times its size, ` +
          'which no weights do; if it is cut short, download it again, and if it is meant, give it as a folder',
      );
    }
    if (this.bytes > this.freeBytes) {
      throw new Error(
        `it unpacks to ${megabytes(this.bytes)} or more, and the disk of ${this.directory} has ${megabytes(this.freeBytes)} free; make room`,
      );
    }
  }
}
