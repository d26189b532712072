import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { assertExists, type OpenedModel, openEmptyModel } from '../../core/archive/unpack';
import { type Finding, findingsOf, isError, throwIfAny } from '../../core/base/findings';
import { changedWhilePacking, hashEntries, type PackEntry, packEntries } from '../../core/files/entries';
import { ModelFiles } from '../../core/files/model-files';
import { assemblyStorage, explainWriteError, type Storage, writingTo } from '../../core/files/storage';
import { sweepAbandoned } from '../../core/files/temporary';
import { type ArchiveDescription, UNREAD } from '../../core/model/description';
import { entriesFor } from '../aws-containers/layout';
import { NOT_PACKED } from '../deployment/not-packed';
import type { HubModel } from '../hub/fetch-model';
import type { KnownArchive } from '../image/plan';
import { areStored, storeRecipes } from '../image/recipe-store';
import type { PipelineSpec } from '../pipeline/spec';
import { type Deployment, preflight } from '../preflight/preflight';
import { type ReadArchive, type ReadOptions, readArchive } from '../preflight/read-archive';
import { readSampleFiles } from '../samples/guess-request';
import { fingerprintOf } from './fingerprint';
import { PackCache, type PackedModel } from './pack-cache';
import { openWithProgress, withProgress } from './progress';
import { writeArchive } from './write-archive';

export interface StageRequest extends ReadOptions {
  /** The absolute path of a folder or an archive. */
  readonly path: string;
  /** The Hub model to fetch, in which case `path` is only its name in messages. */
  readonly hub?: HubModel;
  /** The pipeline to assemble, in which case `path` is empty. */
  readonly pipeline?: PipelineSpec;
  /** Set where it is only to be read and checked, because its stack is not going to be deployed. */
  readonly isPackingSkipped?: boolean;
  /** Set where the server is not one that we know, so that the archive is packed as it is, and not read. */
  readonly isOpaque?: boolean;
  /** Set where the code is in a bucket, so that the archive alone may well look incomplete. */
  readonly isCodeUnseen?: boolean;
  /** The deployment to check the model against. A model with errors is not packed. */
  readonly deployment?: Deployment;
}

export interface StagedModel extends PackedModel {
  /** The absolute path of the packed archive. */
  readonly file: string;
  readonly findings: readonly Finding[];
}

/** Checks the code and the variables of an endpoint whose archives cannot be read, and works out what they need. */
export async function readWithoutArchive(
  request: StageRequest,
  scratch?: Storage,
): Promise<KnownArchive & Pick<StagedModel, 'findings'>> {
  const opened = await openEmptyModel(scratch);
  try {
    const { description } = readArchive(opened, { ...request, isArchiveUnseen: true });
    const findings = judge(description, request.deployment && { ...request.deployment, isEntryUnknown: true });
    return { description, findings, recipes: await storeRecipes(description, opened.directory) };
  } finally {
    await opened.close();
  }
}

function judge(description: ArchiveDescription, deployment: Deployment | undefined): readonly Finding[] {
  const findings = deployment && description.models.length > 0 ? preflight(description, deployment).findings : [];
  if (findings.some(isError)) throwIfAny(findings);
  return findings;
}

function read(opened: OpenedModel, request: StageRequest): ReadArchive {
  if (!request.isOpaque && !request.isCodeUnseen) return readArchive(opened, request);
  // The script that SAGEMAKER_PROGRAM names may be in the archive, or in the code that cannot be seen.
  for (const program of request.isOpaque ? [] : [request.program, undefined]) {
    try {
      const archive = readArchive(opened, { ...request, program });
      if (archive.description.models.every(({ problem, handler }) => !problem || !handler)) return archive;
    } catch (error) {
      if (findingsOf(error).some(({ code }) => code !== 'ARCHIVE_LAYOUT')) throw error;
    }
  }
  return { files: new ModelFiles(opened.directory), description: UNREAD };
}

/** Reads and checks a model, and lists what its archive is to hold. It throws if the model has errors. */
export function readForPacking(
  opened: OpenedModel,
  request: StageRequest,
): ReadArchive & Pick<StagedModel, 'findings'> & { entries: PackEntry[] } {
  const { manifest, deployment, program } = request;
  const archive = read(opened, request);
  const findings = judge(archive.description, deployment);
  const entries = deployment?.container
    ? entriesFor(deployment.container, archive, program)
    : packEntries(archive.files, manifest);
  return { ...archive, findings, entries };
}

/** Readies the folder that synthesis writes. Unpacking is done there too, as the system's is often held in memory. */
export function openAssembly(directory: string): Storage {
  const storage = assemblyStorage(directory);
  writingTo(storage, () => mkdirSync(directory, { recursive: true }));
  sweepAbandoned(directory);
  return storage;
}

/** The folder or archive to read. */
export interface Content {
  readonly path: string;
  /** Its name in messages. */
  readonly label: string;
  /** Changes whenever the content may have. */
  fingerprint(): string;
}

export function contentAt(path: string): Content {
  assertExists(path);
  return { path, label: path, fingerprint: () => fingerprintOf(path) };
}

/** Puts a model's packed archive into `directory`. An unchanged model is neither read nor packed again. */
export async function stageModel(
  request: StageRequest,
  directory: string,
  content = contentAt(request.path),
): Promise<StagedModel> {
  const { deployment, isPackingSkipped } = request;
  const output = openAssembly(directory);
  const cache = new PackCache();
  const source = JSON.stringify({ ...request, deployment: deployment?.container });
  const fileOf = (hash: string) => join(directory, `asset.${hash}.tar.gz`);
  const isAvailable = (hash: string) =>
    hash === NOT_PACKED || writingTo(output, () => cache.restore(hash, fileOf(hash)));

  const fingerprint = content.fingerprint();
  const known = cache.recordOf(source);
  const codeFingerprint = request.codeFolder && fingerprintOf(request.codeFolder);
  const packed = known?.fingerprint === fingerprint && isAvailable(known.hash) ? known : undefined;
  if (packed && packed.codeFingerprint === codeFingerprint && (await areStored(packed.recipes))) {
    return { ...packed, file: fileOf(packed.hash), findings: judge(packed.description, deployment) };
  }

  const opened = await openWithProgress(content.path, output);
  try {
    const { files, description, findings, entries } = readForPacking(opened, request);
    const recipes = await storeRecipes(description, files.root);
    // Where only the code has changed, the weights are not read again.
    const hash = isPackingSkipped
      ? NOT_PACKED
      : (packed?.hash ?? (await withProgress(`Reading ${content.label}`, entries, hashEntries)));
    const mustPack = !isAvailable(hash);
    if (mustPack) {
      // Whatever is there is damaged, and must not be left for a deploy to find if packing fails.
      writingTo(output, () => rmSync(fileOf(hash), { force: true }));
      await withProgress(`Packing ${content.label}`, entries, (counted) => writeArchive(counted, fileOf(hash))).catch(
        (error: unknown) => Promise.reject(explainWriteError(error, output)),
      );
    }
    if (!isPackingSkipped && content.fingerprint() !== fingerprint) {
      if (mustPack) rmSync(fileOf(hash));
      throw changedWhilePacking(content.label);
    }
    if (mustPack) cache.store(hash, fileOf(hash));
    const result = {
      hash,
      description,
      recipes,
      sizeBytes: files.sizeOf(''),
      sampleFiles: readSampleFiles(files, description),
    };
    cache.remember(source, { ...result, fingerprint, codeFingerprint });
    return { ...result, file: fileOf(hash), findings };
  } finally {
    await opened.close();
  }
}
