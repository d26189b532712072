import { statSync } from 'node:fs';
import { byteCount, megabytes, quote } from '../base/text';
import { freeBytesIn, type Storage, StorageError } from '../files/storage';

export const UNPACK_LIMITS = { entries: 200_000, bytes: 512 * 2 ** 30, depth: 64, ratio: 1000 };

/** Below this size a high compression ratio does no harm, and small models full of zeros do have one. */
const RATIO_FROM_BYTES = 2 ** 30;

/** Is told how many files, and how many bytes in all, unpacking has come to. */
export type UnpackListener = (files: number, bytes: number) => void;

/** Where an archive is unpacked, and who follows that. */
export interface UnpackContext {
  readonly scratch: Storage;
  readonly listener?: UnpackListener;
}

export function leavesFolder(path: string): boolean {
  return path.split(/[\\/]/).includes('..') || /^([a-z]:)?[\\/]/i.test(path);
}

/** Adds up an archive's entries from their headers, and throws before an entry that would pass a limit is written. */
export class UnpackBudget {
  private readonly freeBytes: number;
  private readonly packedBytes: number;
  private entries = 0;
  private bytes = 0;

  constructor(
    file: string,
    private readonly scratch: Storage,
  ) {
    this.packedBytes = statSync(file).size;
    this.freeBytes = freeBytesIn(scratch.directory);
  }

  admit(path: string, size: number): void {
    const parts = path.split(/[\\/]/);
    if (leavesFolder(path))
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
      const { role, directory, alternative, code } = this.scratch;
      throw new StorageError(
        code,
        `it unpacks to ${byteCount(this.bytes)} or more, and the disk of ${role} ${directory} has ${byteCount(this.freeBytes)} free`,
        `make room, or ${alternative}`,
      );
    }
  }
}
