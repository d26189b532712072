// Explains a failure to write, in terms of the folder that the user chose and the way to choose another.
import { statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { type ErrorCode, messageOf, ServingError, systemCode } from '../base/errors';

/** A folder that we write into. */
export interface Storage {
  readonly directory: string;
  /** What the folder is to the user, such as "the cache". */
  readonly role: string;
  /** The way to use another folder, as the end of a fix. */
  readonly alternative: string;
  readonly code: ErrorCode;
}

export class StorageError extends ServingError {
  constructor(
    code: ErrorCode,
    readonly problem: string,
    readonly fix: string,
    options?: ErrorOptions,
  ) {
    super(code, `${problem}; ${fix}`, options);
  }
}

export function temporaryStorage(): Storage {
  const alternative = 'set TMPDIR to another folder';
  return { directory: tmpdir(), role: 'the temporary folder', alternative, code: 'SETTING_INVALID' };
}

export function outputStorage(directory: string, alternative = 'give another with --output'): Storage {
  return { directory, role: 'the output folder', alternative, code: 'USAGE' };
}

export function assemblyStorage(directory: string): Storage {
  return outputStorage(directory, 'give cdk another with --output');
}

/** An installer tells of a full disk only in its output, so this goes by the words as well as by Node's code. */
const FULL =
  /\b(ENOSPC|EDQUOT)\b|no\s+space\s+(is\s+)?left\s+on\s+(device|its disk)|disk\s+quota\s+exceeded|system error -122/i;

const NO_ACCESS = ['this user may not write there', 'change its permissions'] as const;
const NO_FOLDER = ['a file is in the place of a folder', 'move that file'] as const;
const UNCREATABLE = ['it cannot be created', 'make the folder above it writable'] as const;
const OBSTACLES: Record<string, readonly [reason: string, fix: string]> = {
  EACCES: NO_ACCESS,
  EPERM: NO_ACCESS,
  EROFS: ['it is read-only', 'make it writable'],
  ENOENT: ['it does not exist', 'create it'],
  ENOTDIR: NO_FOLDER,
  EEXIST: NO_FOLDER,
  EISDIR: ['a folder is in the place of the file', 'move that folder'],
  EFBIG: ['a file is larger than its disk or ulimit -f allows', 'raise that limit'],
};

export function isDiskFull(error: unknown): boolean {
  return error instanceof Error && (FULL.test(`${systemCode(error)} ${error.message}`) || isDiskFull(error.cause));
}

export function freeBytesIn(directory: string): number {
  const { bavail, bsize } = statfsSync(directory);
  return bavail * bsize;
}

export function diskFull({ directory, role, alternative, code }: Storage, cause?: unknown): StorageError {
  const problem = `cannot write to ${role} ${directory}: no space is left on its disk`;
  return new StorageError(code, problem, `make room, or ${alternative}`, { cause });
}

/** For an error that came from writing into `storage`. One that is not the system's is returned as it is. */
export function explainWriteError(error: unknown, storage: Storage): unknown {
  if (error instanceof ServingError) return error;
  if (isDiskFull(error)) return diskFull(storage, error);
  const code = systemCode(error);
  if (!code) return error;
  // Node reports a read-only disk as ENOENT when it makes several levels of folders.
  const isUncreatable = code === 'ENOENT' && (error as NodeJS.ErrnoException).syscall === 'mkdir';
  const [reason, fix] = (isUncreatable ? UNCREATABLE : OBSTACLES[code]) ?? [messageOf(error), 'fix that'];
  const problem = `cannot write to ${storage.role} ${storage.directory}: ${reason}`;
  return new StorageError(storage.code, problem, `${fix}, or ${storage.alternative}`, { cause: error });
}

/** For work that also reads or downloads, where only a full disk is sure to be the fault of `storage`. */
export function explainFullDisk(error: unknown, storage: Storage): unknown {
  return isDiskFull(error) && !(error instanceof StorageError) ? diskFull(storage, error) : error;
}

/** Runs synchronous work that writes into `storage`, and explains its failure. */
export function writingTo<T>(storage: Storage, write: () => T): T {
  try {
    return write();
  } catch (error) {
    throw explainWriteError(error, storage);
  }
}
