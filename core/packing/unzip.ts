import { createWriteStream } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { type Entry, openPromise } from 'yauzl';
import { quote } from '../text';
import { UnpackBudget } from './unpack-limits';

const FILE_TYPE = { mask: 0o170000, link: 0o120000 };
const MAX_LINK_BYTES = 4096;

/** Unpacks a zip. Its index is checked whole before anything is written. */
export async function unzip(file: string, directory: string): Promise<void> {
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
      else await pipeline(content, createWriteStream(path, { mode: mode & 0o100 ? 0o755 : 0o644 }));
    }
    // Last, so that nothing is written through one.
    for (const [path, target] of links) await symlink(target, path);
  } finally {
    zip.close();
  }
}
