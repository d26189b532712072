// Fetches a model from the Hugging Face Hub into the cache, once for each commit.

import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import type { DescribeOptions } from '../../core/archive/describe';
import { messageOf } from '../../core/base/errors';
import { type Finding, FindingError, failWith, finding } from '../../core/base/findings';
import { byteCount, quote } from '../../core/base/text';
import type { Manifest } from '../../core/files/manifest';
import { isInside } from '../../core/files/model-files';
import { cacheDirectory } from '../../core/settings/cache';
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
  try {
    const { commit, task, staleness = '' } = await resolveRevision(client, folder, revision);
    const path = join(folder, commit);
    if (!existsSync(path)) await downloadInto(path, client, model, commit);
    const cause = `${quote(revision)} is at commit ${commit}${staleness}, and a later synthesis may deploy another model`;
    // The Hub's task for sentence embeddings is not one of transformers' pipelines.
    const ofHub = hfTask
      ? undefined
      : task?.replace('sentence-similarity', 'feature-extraction').replace('text-ranking', 'text-classification');
    return {
      path,
      manifest: { ...manifest, hubModel: `${modelId}@${commit}`, task: model.task ?? ofHub },
      findings: COMMIT.test(revision)
        ? []
        : [finding('REVISION_UNPINNED', {}, cause, `give { revision: '${commit}' }`)],
    };
  } catch (error) {
    if (error instanceof FindingError) throw error;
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
  const known: Revision | undefined = existsSync(fileOf(name))
    ? JSON.parse(readFileSync(fileOf(name), 'utf8'))
    : undefined;
  if (known && COMMIT.test(name)) return known;
  try {
    if (/^(1|true|on|yes)$/i.test(process.env.HF_HUB_OFFLINE ?? '')) throw new Error('HF_HUB_OFFLINE is set');
    const found = await client.revision(name).catch(async (error: unknown) => {
      // A mirror may have the files of a commit, and the page of only a branch.
      if (!COMMIT.test(name) || !(error instanceof FindingError)) throw error;
      return { ...(await client.revision('main')), commit: name };
    });
    if (!COMMIT.test(found.commit)) throw new Error('its answer names no commit');
    mkdirSync(folder, { recursive: true });
    for (const revision of [name, found.commit]) {
      writeFileSync(`${fileOf(revision)}.${process.pid}`, JSON.stringify(found));
      renameSync(`${fileOf(revision)}.${process.pid}`, fileOf(revision));
    }
    return found;
  } catch (error) {
    if (!known || error instanceof FindingError) throw error;
    return { ...known, staleness: ` as far as the cache knows (${messageOf(error)})` };
  }
}

/** The folder appears whole or not at all, so an interrupted download is never taken for a model. */
async function downloadInto(
  path: string,
  client: HubClient,
  { modelId, revision = 'main' }: HubModel,
  commit: string,
): Promise<void> {
  const list = (name: string) => client.files(name, (folder) => !UNUSED.some((pattern) => pattern.test(`${folder}/`)));
  const listing = await list(commit).catch(async (error: unknown) => {
    // A mirror may list only a branch, which does as well while it is at that commit.
    const branch = COMMIT.test(revision) ? 'main' : revision;
    if (!(error instanceof FindingError) || (await client.revision(branch)).commit !== commit) throw error;
    return list(branch);
  });
  const files = neededFiles(listing);
  process.stderr.write(`Fetching ${modelId}: ${byteCount(files.reduce((sum, { size }) => sum + size, 0))}\n`);
  const partial = mkdtempSync(`${path}.partial-`);
  try {
    for (const file of files) {
      const destination = join(partial, file.path);
      if (!isInside(partial, destination)) throw new Error(`the path ${quote(file.path)} leads out of its folder`);
      mkdirSync(dirname(destination), { recursive: true });
      await client.save(commit, file, destination);
    }
    if (!existsSync(path)) renameSync(partial, path);
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
}
