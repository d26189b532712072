import { existsSync, realpathSync, statSync } from 'node:fs';
import { type OpenedModel, openModel } from '../../core/archive/unpack';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { selectOrThrow } from '../../core/checks/check-archive';
import { MANIFEST_FILE } from '../../core/files/manifest';
import { isInside } from '../../core/files/model-files';
import { collectGarbageWhenIdle } from '../base/heap';
import type { Logger } from '../base/logger';
import { nextTurn } from '../base/turns';
import type { Resources } from '../pool/resources';
import type { ArchiveReader } from './archive-reader';
import { LoadedArchive } from './loaded-archive';
import { MemoryGuard } from './memory-guard';

export interface RegisteredArchive {
  /** SageMaker's opaque key for the archive, which differs from the TargetModel. */
  readonly name: string;
  readonly url: string;
  readonly archive: LoadedArchive;
  readonly opened: OpenedModel;
}

export function notLoaded(name: string): ServingError {
  return new ServingError('MODEL_NOT_FOUND', `${quote(name)} is not loaded; load it with POST /models`);
}

/** The archives of a multi-model endpoint. SageMaker decides what is loaded, and a 507 tells it that memory is full. */
export class ArchiveRegistry {
  /** Called with each archive as it is registered. */
  onLoad?: (registered: RegisteredArchive) => void;
  private readonly guard: MemoryGuard;
  private readonly loaded = new Map<string, RegisteredArchive>();
  /** The latest load or unload for each name. Operations on one name are chained, so that they never overlap. */
  private readonly operations = new Map<string, Promise<unknown>>();

  constructor(
    private readonly root: string,
    private readonly reader: ArchiveReader,
    private readonly resources: Resources,
    private readonly log: Logger,
  ) {
    this.guard = new MemoryGuard(resources, () => this.loaded.size);
  }

  /** Turns the failure of a request into a 507, if unloading another archive would help. */
  readonly explain = (error: unknown): unknown => this.guard.explain(error, 1);

  list(): RegisteredArchive[] {
    return [...this.loaded.values()];
  }

  get(name: string): RegisteredArchive {
    const found = this.loaded.get(name);
    if (!found) throw notLoaded(name);
    return found;
  }

  /** Loads the archive in the folder `url`. `label` is its name in logs and metrics. */
  load(name: string, url: string, label: string): Promise<void> {
    return this.serialize(name, async () => {
      if (this.loaded.has(name)) throw new ServingError('MODEL_ALREADY_LOADED', `${quote(name)} is already loaded`);
      await nextTurn();
      const opened = await openModel(this.folderAt(url));
      const { loads } = this.resources.metrics;
      try {
        await this.loadWithinMemory(opened.directory, label, (archive) => {
          this.loaded.set(name, { name, url, archive, opened });
          this.onLoad?.(this.get(name));
        });
        loads.inc({ outcome: 'loaded' });
      } catch (error) {
        loads.inc({ outcome: ServingError.from(error).status === 507 ? 'no_room' : 'failed' });
        await opened.close();
        throw error;
      }
    });
  }

  /** Resolves once the archive's requests have finished and its memory is free. */
  unload(name: string): Promise<void> {
    return this.serialize(name, async () => {
      const { archive, opened } = this.get(name);
      this.loaded.delete(name);
      await this.guard.trackUnload(archive.stop());
      await opened.close();
      this.resources.metrics.evictions.inc();
      collectGarbageWhenIdle();
    });
  }

  async stop(): Promise<void> {
    // Each unload waits only for the operations on its own name, and finds nothing to do if they leave nothing loaded.
    const names = new Set([...this.loaded.keys(), ...this.operations.keys()]);
    await Promise.allSettled([...names].map((name) => this.unload(name)));
  }

  private serialize(name: string, operation: () => Promise<void>): Promise<void> {
    const result = (this.operations.get(name) ?? Promise.resolve()).then(operation, operation).finally(() => {
      if (this.operations.get(name) === result) this.operations.delete(name);
    });
    this.operations.set(name, result);
    return result;
  }

  private folderAt(url: string): string {
    const folder = !url.includes('\0') && existsSync(url) ? realpathSync(url) : undefined;
    if (folder && existsSync(this.root) && isInside(realpathSync(this.root), folder) && statSync(folder).isDirectory())
      return folder;
    throw new ServingError('REQUEST_MALFORMED', `"url" must be a folder under ${this.root}, got ${quote(url)}`);
  }

  private async loadWithinMemory(
    root: string,
    label: string,
    register: (archive: LoadedArchive) => void,
  ): Promise<void> {
    const { resources } = this;
    const description = await this.reader.describe(root);
    const howToChoose = `name it in the endpoint's defaultModels, or in the archive's ${MANIFEST_FILE}`;
    const { entry, preload } = selectOrThrow(description, { variables: {}, howToChoose });
    const options = { root, description, entry, preload, label, resources, log: this.log.child({ archive: label }) };
    await this.guard.admit([entry, ...preload], (signal) => LoadedArchive.load({ ...options, signal }), register);
  }
}
