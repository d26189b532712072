import { createWriteStream, openSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { constants, createGzip } from 'node:zlib';
import { Header, Pax } from 'tar';
import { paced } from '../../core/base/pace';
import type { PackEntry } from '../../core/files/entries';
import { CHUNK_BYTES, contentOf } from '../../core/files/entries';
import { partialFile } from '../../core/files/temporary';

const BLOCK_BYTES = 512;
const PADDING = Buffer.alloc(BLOCK_BYTES);

/**
 * Every entry gets this time. It is not the epoch, because Python cannot put a file from before 1980 into a zip or a
 * wheel.
 */
const FIXED_TIME = new Date('2000-01-01T00:00:00Z');

/** Streams the entries into a `.tar.gz`, which appears whole or not at all. */
export async function writeArchive(entries: readonly PackEntry[], destination: string): Promise<void> {
  const partial = partialFile(destination);
  try {
    // Weights barely compress, so a higher level costs time and saves almost nothing.
    const gzip = createGzip({ level: constants.Z_BEST_SPEED, chunkSize: CHUNK_BYTES });
    // The file is opened at once, so that it cannot come into being after a signal's clean-up has run.
    const file = createWriteStream(partial.path, { fd: openSync(partial.path, 'w') });
    await pipeline(gathered(tarBlocks(entries)), gzip, file);
    await rename(partial.path, destination);
  } finally {
    await partial.remove();
  }
}

/** Joins small blocks, because each write to gzip is a round trip to another thread. */
async function* gathered(blocks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let [waiting, bytes] = [[] as Buffer[], 0];
  for await (const block of blocks) {
    waiting.push(block);
    bytes += block.length;
    if (bytes < CHUNK_BYTES) continue;
    yield waiting.length === 1 ? block : Buffer.concat(waiting);
    [waiting, bytes] = [[], 0];
  }
  yield Buffer.concat(waiting);
}

async function* tarBlocks(entries: readonly PackEntry[]): AsyncGenerator<Buffer> {
  for await (const entry of paced(entries)) {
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
    yield PADDING.subarray(0, (BLOCK_BYTES - (size % BLOCK_BYTES)) % BLOCK_BYTES);
  }
  yield Buffer.alloc(2 * BLOCK_BYTES);
}
