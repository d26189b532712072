// Fetches a model from the Hugging Face Hub into the cache, once for each commit.

import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import type { DescribeOptions } from '../../core/archive/describe';
import { messageOf } from '../../core/base/errors';
import { type Finding, FindingError, failWith, finding } from '../../core/base/findings';
import { byteCount, quote } from '../../core/base/text';
import { CachedFolder } from '../../core/files/cached-folder';
import { matchesInventory } from '../../core/files/inventory';
import type { Manifest } from '../../core/files/manifest';
import { isInside } from '../../core/files/model-files';
import { StorageError, writingTo } from '../../core/files/storage';
import { replaceFile, sweepAbandoned } from '../../core/files/temporary';
import { cacheDirectory, cacheStorage } from '../../core/settings/cache';
import { HubClient, type HubFile } from './client';

export interface HubModel {
  readonly modelId: string;
  readonly revision?: string;
  readonly task?: string;
}

interface Revision {
  readonly commit: string;
  readonly task?: string;
}

export interface FetchedModel {
  readonly path: string;
  readonly manifest: Manifest;
  readonly findings: readonly Finding[];
}

const COMMIT = /^[0-9a-f]{40}$/;

/** The weights of other frameworks, the state of training, pictures, and what would choose the server's own code. */
const UNUSED = [
  /\.(ckpt|gguf|h5|mlmodel|msgpack|onnx|onnx_data|ot|pth?|tflite|xml|gif|jpe?g|png|mp[34]|wav|flac|ipynb|mar)$/,
  /(^|\/)(\.|(checkpoint-\d+|code|coreml|logs|onnx|openvino|original|runs)\/)/,
  /(^|\/)(training_args\.bin|requirements\.txt|smserve\.\w+|config\.pbtxt|serving\.properties)$/,
  /\.(fp16|fp32|non_ema)[.-]/,
];

/** The files that a pipeline reads. Where a folder has safetensors, its other weights are the same again. */
export function neededFiles(all: readonly HubFile[]): HubFile[] {
  const files = all.filter(({ path }) => !UNUSED.some((pattern) => pattern.test(path)));
  const withSafetensors = files.flatMap(({ path }) => (path.endsWith('.safetensors') ? posix.dirname(path) : []));
  const isDiffusion = files.some(({ path }) => path === 'model_index.json');
  return files.filter(({ path }) =>
    /\.bin(\.index\.json)?$/.test(path)
      ? !withSafetensors.includes(posix.dirname(path))
      : !(isDiffusion && /^[^/]*\.safetensors$/.test(path)),
  );
}

export async function fetchModel(model: HubModel, { manifest, hfTask }: DescribeOptions): Promise<FetchedModel> {
  const { modelId, revision = 'main' } = model;
  const [client, folder] = [new HubClient(modelId), join(cacheDirectory('hub'), encodeURIComponent(modelId))];
  sweepAbandoned(folder);
  try {
    const { commit, task, staleness = '' } = await resolveRevision(client, folder, revision);
    const path = join(folder, commit);
    const doubts = await bringUpToDate(new CachedFolder(path), client, model, commit);
    const cause = `${quote(revision)} is at commit ${commit}${staleness}, and a later synthesis may deploy another model`;
    // The Hub's task for sentence embeddings is not one of transformers' pipelines.
    const ofHub = hfTask
      ? undefined
      : task?.replace('sentence-similarity', 'feature-extraction').replace('text-ranking', 'text-classification');
    return {
      path,
      manifest: { ...manifest, hubModel: `${modelId}@${commit}`, task: model.task ?? ofHub },
      findings: COMMIT.test(revision)
        ? doubts
        : [...doubts, finding('REVISION_UNPINNED', {}, cause, `give { revision: '${commit}' }`)],
    };
  } catch (error) {
    if (error instanceof FindingError || error instanceof StorageError) throw error;
    const fix = 'check the network and HF_ENDPOINT, and synthesise again';
    return failWith('ARCHIVE_UNREADABLE', {}, `cannot fetch it from the Hub: ${messageOf(error)}`, fix, error);
  }
}

/** A commit is asked about only once. A branch is asked about each time, and its last answer serves when offline. */
async function resolveRevision(
  client: HubClient,
  folder: string,
  name: string,
): Promise<Revision & { staleness?: string }> {
  const fileOf = (revision: string) => join(folder, `${encodeURIComponent(revision)}.json`);
  const known = readRevision(fileOf(name));
  if (known && COMMIT.test(name)) return known;
  try {
    assertOnline();
    const found = await client.revision(name).catch(async (error: unknown) => {
      // A mirror may have the files of a commit, and the page of only a branch.
      if (!COMMIT.test(name) || !(error instanceof FindingError)) throw error;
      return { ...(await client.revision('main')), commit: name };
    });
    if (!COMMIT.test(found.commit)) throw new Error('its answer names no commit');
    writingTo(cacheStorage('hub'), () => {
      mkdirSync(folder, { recursive: true });
      for (const revision of [name, found.commit]) replaceFile(fileOf(revision), JSON.stringify(found));
    });
    return found;
  } catch (error) {
    if (!known || error instanceof FindingError || error instanceof StorageError) throw error;
    return { ...known, staleness: ` as far as the cache knows (${messageOf(error)})` };
  }
}

function assertOnline(): void {
  if (/^(1|true|on|yes)$/i.test(process.env.HF_HUB_OFFLINE ?? '')) throw new Error('HF_HUB_OFFLINE is set');
}

/** A file that is damaged counts as absent. */
function readRevision(file: string): Revision | undefined {
  try {
    const revision: Revision = JSON.parse(readFileSync(file, 'utf8'));
    return COMMIT.test(revision.commit) ? revision : undefined;
  } catch {
    return undefined;
  }
}

/** Downloads a commit unless the cache has all of it. Returns a warning if there is no telling. */
async function bringUpToDate(
  cached: CachedFolder,
  client: HubClient,
  model: HubModel,
  commit: string,
): Promise<Finding[]> {
  if (await cached.isWhole()) return [];
  const isUnlisted = existsSync(cached.directory) && !existsSync(cached.inventoryFile);
  let files: HubFile[];
  try {
    files = await listFiles(client, model, commit);
  } catch (error) {
    if (!isUnlisted) throw error;
    const cause = `the cached files have no list to be checked against, and the Hub gave none (${messageOf(error)})`;
    return [finding('CHECK_SKIPPED', {}, cause, 'synthesise once with the Hub in reach', 'warning')];
  }
  const [storage, inventory] = [cacheStorage('hub'), files.map(({ path, size }) => [path, size] as const)];
  if (existsSync(cached.directory) && (await matchesInventory(cached.directory, inventory))) {
    writingTo(storage, () => replaceFile(cached.inventoryFile, JSON.stringify(inventory)));
    return [];
  }
  process.stderr.write(`Fetching ${model.modelId}: ${byteCount(files.reduce((sum, { size }) => sum + size, 0))}\n`);
  await cached.make(storage, async (partial) => {
    for (const file of files) {
      const destination = join(partial, file.path);
      if (!isInside(partial, destination)) throw new Error(`the path ${quote(file.path)} leads out of its folder`);
      mkdirSync(dirname(destination), { recursive: true });
      await client.save(commit, file, destination);
    }
  });
  return [];
}

async function listFiles(client: HubClient, { revision = 'main' }: HubModel, commit: string): Promise<HubFile[]> {
  assertOnline();
  const list = (name: string) => client.files(name, (folder) => !UNUSED.some((pattern) => pattern.test(`${folder}/`)));
  const listing = await list(commit).catch(async (error: unknown) => {
    // A mirror may list only a branch, which does as well while it is at that commit.
    const branch = COMMIT.test(revision) ? 'main' : revision;
    if (!(error instanceof FindingError) || (await client.revision(branch)).commit !== commit) throw error;
    return list(branch);
  });
  return neededFiles(listing);
}
