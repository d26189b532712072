import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { constants, createGzip } from 'node:zlib';
import { Header, Pax } from 'tar';
import type { ModelFiles } from '../archive/files';
import { MANIFEST_FILE, type Manifest, writeManifest } from '../archive/manifest';
import { FindingError, finding } from '../findings';
import { compareText, quote } from '../text';

const BLOCK_BYTES = 512;
const CHUNK_BYTES = 2 ** 20;

/** Not the epoch, because Python cannot put a file from before 1980 into a zip or a wheel. */
const FIXED_TIME = new Date('2000-01-01T00:00:00Z');

/** One entry of an archive, with nothing in it that depends on the machine. */
export interface PackEntry {
  /** Ends in a slash for a folder. */
  readonly path: string;
  readonly mode: number;
  readonly size: number;
  read(): AsyncIterable<Buffer> | Iterable<Buffer>;
}

export function packEntries(files: ModelFiles, manifest?: Manifest): PackEntry[] {
  const entries = files.entries.map(({ path, stats }): PackEntry => {
    if (stats.isDirectory()) return { path: `${path}/`, mode: 0o755, size: 0, read: () => [] };
    const read = () => createReadStream(join(files.root, path), { highWaterMark: CHUNK_BYTES });
    return { path, mode: stats.mode & 0o100n ? 0o755 : 0o644, size: Number(stats.size), read };
  });
  const byPath = new Map(entries.map((entry) => [entry.path, entry]));
  if (manifest) {
    const content = Buffer.from(writeManifest(manifest));
    byPath.set(MANIFEST_FILE, { path: MANIFEST_FILE, mode: 0o644, size: content.length, read: () => [content] });
  }
  return [...byPath.values()].sort((a, b) => compareText(a.path, b.path));
}

/** Hashes paths, modes and contents. The archive itself will not do: gzip's output differs between Node versions. */
export async function hashEntries(entries: readonly PackEntry[]): Promise<string> {
  const hash = createHash('sha256');
  for (const entry of entries) {
    hash.update(JSON.stringify([entry.path, entry.mode, entry.size]));
    for await (const chunk of contentOf(entry)) hash.update(chunk);
  }
  return hash.digest('hex');
}

/** Streams the entries into a `.tar.gz`, which appears whole or not at all. */
export async function writeArchive(entries: readonly PackEntry[], destination: string): Promise<void> {
  const partial = `${destination}.${randomUUID()}.partial`;
  try {
    // Weights barely compress, so a higher level costs time and saves almost nothing.
    const gzip = createGzip({ level: constants.Z_BEST_SPEED, chunkSize: CHUNK_BYTES });
    await pipeline(tarBlocks(entries), gzip, createWriteStream(partial));
    await rename(partial, destination);
  } finally {
    await rm(partial, { force: true });
  }
}

async function* tarBlocks(entries: readonly PackEntry[]): AsyncGenerator<Buffer> {
  for (const entry of entries) {
    const { path, mode, size } = entry;
    const header = new Header({
      path,
      mode,
      size,
      type: path.endsWith('/') ? 'Directory' : 'File',
      mtime: FIXED_TIME,
      uid: 0,
      gid: 0,
    });
    const block = Buffer.alloc(BLOCK_BYTES);
    const needsPax = header.encode(block);
    if (needsPax) yield new Pax({ path, size }).encode();
    yield block;
    yield* contentOf(entry);
    yield Buffer.alloc((BLOCK_BYTES - (size % BLOCK_BYTES)) % BLOCK_BYTES);
  }
  yield Buffer.alloc(2 * BLOCK_BYTES);
}

async function* contentOf(entry: PackEntry): AsyncGenerator<Buffer> {
  let size = 0;
  for await (const chunk of entry.read()) {
    size += chunk.length;
    yield chunk;
  }
  if (size !== entry.size) throw changedWhilePacking(quote(entry.path));
}

export function changedWhilePacking(what: string): FindingError {
  return new FindingError(
    finding('ARCHIVE_UNREADABLE', {}, `${what} changed while it was being packed`, 'wait for the writer and try again'),
  );
}
