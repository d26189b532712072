import { createHash } from 'node:crypto';
import { createReadStream, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { FindingError, finding } from '../base/findings';
import { paced } from '../base/pace';
import { compareText, quote } from '../base/text';
import type { Manifest } from './manifest';
import { MANIFEST_FILE, writeManifest } from './manifest';
import { type ModelFiles, unreadable } from './model-files';

export const CHUNK_BYTES = 2 ** 20;

/** A file up to this size is read in one call, since a stream's set-up and buffer would cost far more than its bytes. */
export const SMALL_FILE_BYTES = 2 ** 17;

/** One entry of an archive, with nothing in it that depends on the machine. */
export interface PackEntry {
  /** The path inside the archive. A folder's path ends in a slash. */
  readonly path: string;
  readonly mode: number;
  readonly size: number;
  /** Gives the path of the file that holds its content, where there is one. */
  readonly file?: () => string;
  read(): AsyncIterable<Buffer> | Iterable<Buffer>;
}

export function packEntries(files: ModelFiles, manifest?: Manifest): PackEntry[] {
  const entries = files.entries.map(({ path, stats }): PackEntry => {
    if (stats.isDirectory()) return { path: `${path}/`, mode: 0o755, size: 0, read: () => [] };
    const [file, size] = [() => join(files.root, path), Number(stats.size)];
    const read = () =>
      size <= SMALL_FILE_BYTES ? [readFileSync(file())] : createReadStream(file(), { highWaterMark: CHUNK_BYTES });
    return { path, mode: stats.mode & 0o100n ? 0o755 : 0o644, size, file, read };
  });
  const byPath = new Map(entries.map((entry) => [entry.path, entry]));
  if (manifest) {
    const content = Buffer.from(writeManifest(manifest));
    byPath.set(MANIFEST_FILE, { path: MANIFEST_FILE, mode: 0o644, size: content.length, read: () => [content] });
  }
  return [...byPath.values()].sort((a, b) => compareText(a.path, b.path));
}

/**
 * Hashes paths, modes and contents. A hash of the .tar.gz would not be stable, as gzip's output differs between Node
 * versions.
 */
export async function hashEntries(entries: readonly PackEntry[]): Promise<string> {
  const hash = createHash('sha256');
  for await (const entry of paced(entries)) {
    hash.update(JSON.stringify([entry.path, entry.mode, entry.size]));
    for await (const chunk of contentOf(entry)) hash.update(chunk);
  }
  return hash.digest('hex');
}

/** Streams an entry's bytes, and throws if their number differs from the size that was listed. */
export async function* contentOf(entry: PackEntry): AsyncGenerator<Buffer> {
  let size = 0;
  try {
    for await (const chunk of entry.read()) {
      size += chunk.length;
      yield chunk;
    }
  } catch (error) {
    unreadable(entry.path, error);
  }
  if (size !== entry.size) throw changedWhilePacking(quote(entry.path));
}

export function changedWhilePacking(what: string): FindingError {
  return new FindingError(
    finding('ARCHIVE_UNREADABLE', {}, `${what} changed while it was being packed`, 'wait for the writer and try again'),
  );
}
