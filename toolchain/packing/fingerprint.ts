import { createHash } from 'node:crypto';
import { type BigIntStats, statSync } from 'node:fs';
import { ModelFiles } from '../../core/files/model-files';

/**
 * A hash that changes when any file of the source does, or the code that reads it. It includes ctime, as mtime can be
 * restored.
 */
export function fingerprintOf(path: string): string {
  const hash = createHash('sha256');
  const add = (name: string, stats: BigIntStats) =>
    hash.update(
      stats.isDirectory() ? `${name}/\0` : `${name}\0${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}:${stats.ino}\0`,
    );
  add(__filename, statSync(__filename, { bigint: true }));
  const stats = statSync(path, { bigint: true });
  for (const entry of stats.isDirectory() ? new ModelFiles(path).entries : [{ path, stats }])
    add(entry.path, entry.stats);
  return hash.digest('hex');
}
