import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/run.mjs';

/**
 * Runs `install` unless `folder` was last made from the same `lockfile`. Both paths are relative to the repository.
 * @param {string} folder
 * @param {string} lockfile
 * @param {() => Promise<unknown>} install
 * @returns {Promise<void>}
 */
export async function whenChanged(folder, lockfile, install) {
  const stamp = join(ROOT, folder, '.installed-from');
  const hash = createHash('sha256')
    .update(readFileSync(join(ROOT, lockfile)))
    .digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === hash) return;
  console.log(`Installing from ${lockfile}`);
  await install();
  writeFileSync(stamp, hash);
}
