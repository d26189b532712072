import { existsSync, realpathSync, statSync } from 'node:fs';
import { isInside } from '../../core/archive/files';
import { MANIFEST_FILE } from '../../core/archive/manifest';
import { selectOrThrow } from '../../core/checks/preflight';
import { ServingError } from '../../core/errors';
import { type OpenedModel, openModel } from '../../core/packing/unpack';
import { quote } from '../../core/text';
import { shrinkHeapWhenQuiet } from '../base/heap';
import type { Logger } from '../base/logger';
import type { Resources } from '../pool/resources';
import { LoadedArchive } from './loaded-archive';
import { MemoryGuard } from './memory-guard';

export interface RegisteredArchive {
  /** The platform's opaque key, which is not the TargetModel. */
  readonly name: string;
  readonly url: string;
  readonly archive: LoadedArchive;
  readonly opened: OpenedModel;
}

/** The archives of a multi-model endpoint. The platform decides what is loaded, and learns of a lack of room by a 507. */
export class ArchiveRegistry {
  readonly guard: MemoryGuard;
  private readonly loaded = new Map<string, RegisteredArchive>();
  /** The last load or unload of each name. They run in turn, so that one never meets the other half done. */
  private readonly changes = new Map<string, Promise<unknown>>();

  constructor(
    private readonly root: string,
    private readonly resources: Resources,
    private readonly log: Logger,
  ) {
    this.guard = new MemoryGuard(resources, () => this.loaded.size);
  }

  list(): RegisteredArchive[] {
    return [...this.loaded.values()];
  }

  get(name: string): RegisteredArchive {
    const found = this.loaded.get(name);
    if (!found) throw new ServingError('MODEL_NOT_FOUND', `${quote(name)} is not loaded; load it with POST /models`);
    return found;
  }

  /** `label` names the archive in logs. */
  load(name: string, url: string, label: string): Promise<void> {
    return this.inTurn(name, async () => {
      if (this.loaded.has(name)) throw new ServingError('MODEL_ALREADY_LOADED', `${quote(name)} is already loaded`);
      const opened = await openModel(this.folderAt(url));
      const { loads } = this.resources.metrics;
      try {
        await this.loadWithinMemory(opened.directory, label, (archive) =>
          this.loaded.set(name, { name, url, archive, opened }),
        );
        loads.inc({ outcome: 'loaded' });
      } catch (error) {
        loads.inc({ outcome: ServingError.from(error).status === 507 ? 'no_room' : 'failed' });
        await opened.close();
        throw error;
      }
    });
  }

  /** Resolves once its requests are answered and its memory is free. */
  unload(name: string): Promise<void> {
    return this.inTurn(name, async () => {
      const { archive, opened } = this.get(name);
      this.loaded.delete(name);
      await this.guard.trackUnload(archive.stop());
      await opened.close();
      this.resources.metrics.evictions.inc();
      shrinkHeapWhenQuiet();
    });
  }

  async stop(): Promise<void> {
    await Promise.allSettled(this.changes.values());
    await Promise.all(this.list().map(({ name }) => this.unload(name)));
  }

  private inTurn(name: string, change: () => Promise<void>): Promise<void> {
    const result = (this.changes.get(name) ?? Promise.resolve()).then(change, change).finally(() => {
      if (this.changes.get(name) === result) this.changes.delete(name);
    });
    this.changes.set(name, result);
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
    const description = await resources.threads.run('describe', root, { program: resources.settings.program });
    const howToChoose = `name it in the endpoint's defaultModels, or in the archive's ${MANIFEST_FILE}`;
    const { entry, preload } = selectOrThrow(description, { variables: {}, howToChoose });
    const options = { root, description, entry, preload, label, resources, log: this.log.child({ archive: label }) };
    await this.guard.admit([entry, ...preload], (signal) => LoadedArchive.load({ ...options, signal }), register);
  }
}
