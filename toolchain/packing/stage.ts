import { createHash } from 'node:crypto';
import { type BigIntStats, existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { assertExists, openModel } from '../../core/archive/unpack';
import { type Finding, isError, throwIfAny } from '../../core/base/findings';
import { changedWhilePacking, hashEntries, packEntries } from '../../core/files/entries';
import type { Manifest } from '../../core/files/manifest';
import { ModelFiles } from '../../core/files/model-files';
import type { ArchiveDescription } from '../../core/model/description';
import type { Recipe } from '../../core/python/needs';
import { entriesFor } from '../aws-containers/layout';
import { storeRecipes } from '../image/recipe-store';
import { type Deployment, preflight } from '../preflight/preflight';
import { type ReadOptions, readArchive } from '../preflight/read-archive';
import { readWarmUpData } from '../samples/guess-request';
import { PackCache, type PackedModel } from './pack-cache';
import { withProgress } from './progress';
import { writeArchive } from './write-archive';

export interface StageRequest extends ReadOptions {
  /** The absolute path of a folder or an archive. */
  readonly path: string;
  readonly manifest?: Manifest;
  /** The deployment to check the model against. A model with errors is not packed. */
  readonly deployment?: Deployment;
}

export interface StagedModel extends PackedModel {
  /** The absolute path of the packed archive. */
  readonly file: string;
  readonly findings: readonly Finding[];
}

/** Puts a model's packed archive into `directory`. An unchanged model is neither read nor packed again. */
export async function stageModel(request: StageRequest, directory: string): Promise<StagedModel> {
  const { path, manifest, deployment } = request;
  assertExists(path);
  mkdirSync(directory, { recursive: true });
  const cache = new PackCache();
  const source = JSON.stringify({ ...request, deployment: deployment?.container });
  const judge = (description: ArchiveDescription) => {
    const findings = deployment ? preflight(description, deployment).findings : [];
    if (findings.some(isError)) throwIfAny(findings);
    return findings;
  };
  const fileOf = (hash: string) => join(directory, `asset.${hash}.tar.gz`);
  const isAvailable = (hash: string) => existsSync(fileOf(hash)) || cache.restore(hash, fileOf(hash));

  const isStored = (recipe: Recipe) => !recipe.directory || existsSync(recipe.directory);

  const fingerprint = fingerprintOf(path);
  const known = cache.recordOf(source);
  if (known?.fingerprint === fingerprint && known.recipes.every(isStored) && isAvailable(known.hash)) {
    return { ...known, file: fileOf(known.hash), findings: judge(known.description) };
  }

  // Unpack beside the output: the system's temporary folder is often held in memory.
  const opened = await openModel(path, directory);
  try {
    const { files, description: read } = readArchive(opened, request);
    const description = { ...read, ...manifest };
    const findings = judge(description);
    const recipes = await storeRecipes(description, files.root);
    const entries = deployment?.container
      ? entriesFor(deployment.container, { files, description }, request.program)
      : packEntries(files, manifest);
    const hash = await withProgress(`Reading ${path}`, entries, hashEntries);
    const mustPack = !isAvailable(hash);
    if (mustPack) await withProgress(`Packing ${path}`, entries, (counted) => writeArchive(counted, fileOf(hash)));
    if (fingerprintOf(path) !== fingerprint) {
      if (mustPack) rmSync(fileOf(hash));
      throw changedWhilePacking(path);
    }
    if (mustPack) cache.store(hash, fileOf(hash));
    const packed = {
      hash,
      description,
      recipes,
      sizeBytes: files.sizeOf(''),
      warmUpData: readWarmUpData(files, description),
    };
    cache.remember(source, { ...packed, fingerprint });
    return { ...packed, file: fileOf(hash), findings };
  } finally {
    await opened.close();
  }
}

/**
 * A hash that changes when any file of the source does, or the code that reads it. It includes ctime, as mtime can be
 * restored.
 */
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
