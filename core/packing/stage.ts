import { createHash } from 'node:crypto';
import { type BigIntStats, existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type DescribeOptions, describeArchive } from '../archive/describe';
import type { ArchiveDescription } from '../archive/description';
import { ModelFiles } from '../archive/files';
import type { Manifest } from '../archive/manifest';
import type { Recipe } from '../python/needs';
import { storeRecipes } from '../python/recipe-store';
import { megabytes } from '../text';
import { changedWhilePacking, hashEntries, packEntries, writeArchive } from './pack';
import { PackCache } from './pack-cache';
import { assertExists, openModel } from './unpack';

/** From this size on, packing takes long enough that silence would look like a hang. */
const ANNOUNCE_BYTES = 200 * 2 ** 20;

export interface StageRequest extends DescribeOptions {
  /** The absolute path of a folder or an archive. */
  readonly path: string;
  readonly manifest?: Manifest;
}

export interface StagedModel {
  readonly hash: string;
  /** The absolute path of the packed archive. */
  readonly file: string;
  readonly description: ArchiveDescription;
  readonly recipes: readonly Recipe[];
}

/** Puts a model's packed archive into `directory`. An unchanged model is neither read nor packed again. */
export async function stageModel(request: StageRequest, directory: string): Promise<StagedModel> {
  const { path, manifest } = request;
  assertExists(path);
  mkdirSync(directory, { recursive: true });
  const cache = new PackCache();
  const source = JSON.stringify(request);
  const fileOf = (hash: string) => join(directory, `asset.${hash}.tar.gz`);
  const isAvailable = (hash: string) => existsSync(fileOf(hash)) || cache.restore(hash, fileOf(hash));

  const isStored = (recipe: Recipe) => !recipe.directory || existsSync(recipe.directory);

  const fingerprint = fingerprintOf(path);
  const known = cache.recordOf(source);
  if (known?.fingerprint === fingerprint && known.recipes.every(isStored) && isAvailable(known.hash)) {
    const { hash, description, recipes } = known;
    return { hash, file: fileOf(hash), description, recipes };
  }

  // Unpack beside the output: the system's temporary folder is often held in memory.
  const opened = await openModel(path, directory);
  try {
    const files = new ModelFiles(opened.directory);
    const description = { ...describeArchive(files, request), ...manifest };
    const recipes = await storeRecipes(description, files.root);
    const entries = packEntries(files, manifest);
    const hash = await hashEntries(entries);
    const mustPack = !isAvailable(hash);
    if (mustPack) {
      const size = entries.reduce((sum, entry) => sum + entry.size, 0);
      if (size >= ANNOUNCE_BYTES) console.error(`Packing ${path} (${megabytes(size)}), once for this content`);
      await writeArchive(entries, fileOf(hash));
    }
    if (fingerprintOf(path) !== fingerprint) {
      if (mustPack) rmSync(fileOf(hash));
      throw changedWhilePacking(path);
    }
    if (mustPack) cache.store(hash, fileOf(hash));
    cache.remember(source, { fingerprint, hash, description, recipes });
    return { hash, file: fileOf(hash), description, recipes };
  } finally {
    await opened.close();
  }
}

/** Changes when any file of the source does, or the code that reads it. The change time catches a restored mtime. */
function fingerprintOf(path: string): string {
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
