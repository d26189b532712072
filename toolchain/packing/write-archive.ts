import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { constants, createGzip } from 'node:zlib';
import { Header, Pax } from 'tar';
import type { PackEntry } from '../../core/files/entries';
import { CHUNK_BYTES, contentOf } from '../../core/files/entries';

const BLOCK_BYTES = 512;

/**
 * Every entry gets this time. It is not the epoch, because Python cannot put a file from before 1980 into a zip or a
 * wheel.
 */
const FIXED_TIME = new Date('2000-01-01T00:00:00Z');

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
