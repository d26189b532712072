import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../../core/base/errors';
import { type Finding, FindingError, finding, isError } from '../../core/base/findings';
import type { Storage } from '../../core/files/storage';
import { type Temporary, temporaryFolder } from '../../core/files/temporary';
import { type FetchedModel, fetchModel } from '../../toolchain/hub/fetch-model';
import { fingerprintOf } from '../../toolchain/packing/fingerprint';
import { type Snapshot, writeSnapshot } from '../../toolchain/packing/snapshot';
import { contentAt, type StageRequest } from '../../toolchain/packing/stage';
import { atSources, contentOfPipeline } from '../../toolchain/packing/stage-pipeline';
import { assemblePipeline } from '../../toolchain/pipeline/assemble';
import { inWorkingDirectory } from '../../toolchain/preflight/report';
import { stateOf } from './state';

/** A model, a pipeline or a folder of code that the user edits, and its last snapshot that passed the checks. */
export class Source {
  /** The errors of its present files, or else the warnings of its snapshot. */
  findings: readonly Finding[] = [];
  /** The user's files and folders that it is made from. */
  paths: readonly string[];
  private good?: Snapshot & { readonly fingerprint: string };
  private readonly folders = new Map<string, Temporary>();
  private fetched?: FetchedModel;
  private seen?: string;

  constructor(
    private readonly request: StageRequest,
    private readonly storage: Storage,
  ) {
    this.paths = this.withCode(
      request.pipeline?.steps.flatMap(({ path }) => path ?? []) ?? (request.hub ? [] : [request.path]),
    );
  }

  get directory(): string | undefined {
    return this.good?.directory;
  }

  get isBroken(): boolean {
    return this.findings.some(isError);
  }

  /** What the template is inferred from, as far as a container here depends on it. */
  get outline(): string {
    return JSON.stringify(this.good?.description.models.map(({ name, backend, calls }) => [name, backend, calls]));
  }

  get hasChanged(): boolean {
    return this.state !== this.seen;
  }

  /** It changes with any of the files. A script's folder counts too, since a new file there may belong to the script. */
  get state(): string {
    const folders = this.request.pipeline ? [...new Set(this.paths.map((path) => dirname(path)))] : [];
    const times = folders.map((folder) => statSync(folder, { throwIfNoEntry: false })?.mtimeMs);
    return JSON.stringify([this.paths.map(stateOf), times]);
  }

  /** Checks the files again if they have changed, and takes a new snapshot unless they have errors. */
  async refresh(): Promise<void> {
    if (!this.hasChanged) return;
    this.seen = this.state;
    const folder = temporaryFolder(this.storage, 'snapshot-');
    const before = this.good;
    try {
      this.good = await this.read({ ...this.storage, directory: folder.path });
      this.findings = this.good.findings.filter(({ severity }) => severity === 'warning');
    } catch (error) {
      this.findings =
        error instanceof FindingError
          ? error.findings
          : [finding('ARCHIVE_UNREADABLE', {}, messageOf(error), 'fix that')];
    }
    this.findings = this.findings
      .filter(({ severity }) => severity !== 'info')
      .map((found) => inWorkingDirectory(found, this.request.path));
    if (this.good && this.good !== before) this.folders.set(this.good.directory, folder);
    else await folder.remove();
  }

  /** Removes the snapshots that no container runs from. With `isWanted`, the last good one stays for the next. */
  async prune(inUse: ReadonlySet<string>, isWanted: boolean): Promise<void> {
    for (const [directory, folder] of this.folders) {
      if (inUse.has(directory) || (isWanted && directory === this.directory)) continue;
      this.folders.delete(directory);
      await folder.remove();
    }
  }

  private async read(storage: Storage): Promise<NonNullable<Source['good']>> {
    const { pipeline, hub, codeFolder } = this.request;
    if (hub) this.fetched ??= await fetchModel(hub, this.request);
    const request = { ...this.request, ...this.fetched };
    const assembled = pipeline && (await assemblePipeline(pipeline, storage.directory, request));
    if (assembled) this.paths = this.withCode(assembled.sources);
    const content = assembled ? contentOfPipeline(assembled) : contentAt(request.path);
    const fingerprint = content.fingerprint() + (codeFolder && existsSync(codeFolder) ? fingerprintOf(codeFolder) : '');
    if (fingerprint === this.good?.fingerprint) return this.good;
    const write = () => writeSnapshot(request, content, storage);
    return { ...(await (assembled ? atSources(assembled, write) : write())), fingerprint };
  }

  /** The checks of a model follow the code that is kept apart from it. */
  private withCode(paths: readonly string[]): string[] {
    return [...paths, ...(this.request.codeFolder ? [this.request.codeFolder] : [])];
  }
}
