import { createWriteStream } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { crc32 } from 'node:zlib';
import { type Entry, openPromise } from 'yauzl';
import { quote } from '../base/text';
import { UnpackBudget } from './unpack-limits';

const FILE_TYPE = { mask: 0o170000, link: 0o120000 };
const MAX_LINK_BYTES = 4096;

/** Unpacks a zip, whose index is checked whole before anything is written. Returns whether its names begin with `./`. */
export async function unzip(file: string, directory: string): Promise<boolean> {
  const zip = await openPromise(file, { autoClose: false });
  try {
    const budget = new UnpackBudget(file, directory);
    const entries: Entry[] = [];
    for await (const entry of zip.eachEntry()) {
      budget.admit(entry.fileName, entry.uncompressedSize);
      if (entry.isEncrypted()) throw new Error(`entry ${quote(entry.fileName)} needs a password; pack it without one`);
      entries.push(entry);
    }

    const links = new Map<string, string>();
    for (const entry of entries) {
      const path = join(directory, entry.fileName);
      const mode = entry.externalFileAttributes >>> 16;
      await mkdir(entry.fileName.endsWith('/') ? path : dirname(path), { recursive: true });
      if (entry.fileName.endsWith('/')) continue;
      const content = await zip.openReadStreamPromise(entry);
      if ((mode & FILE_TYPE.mask) === FILE_TYPE.link && entry.uncompressedSize < MAX_LINK_BYTES)
        links.set(path, await text(content));
      else await pipeline(content, checksummed(entry), createWriteStream(path, { mode: mode & 0o100 ? 0o755 : 0o644 }));
    }
    // Links are made last, so that no file can be written through one.
    for (const [path, target] of links) await symlink(target, path);
    return entries.some(({ fileName }) => fileName.startsWith('./'));
  } finally {
    zip.close();
  }
}

/**
 * Verifies an entry's CRC, which the library does not. Weights with a wrong byte would load and give wrong predictions.
 */
function checksummed(entry: Entry): (content: AsyncIterable<Buffer>) => AsyncGenerator<Buffer> {
  return async function* (content) {
    let sum = 0;
    for await (const chunk of content) {
      sum = crc32(chunk, sum);
      yield chunk;
    }
    if (sum !== entry.crc32) throw new Error(`entry ${quote(entry.fileName)} is damaged; download or pack it again`);
  };
}
