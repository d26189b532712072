import { existsSync, realpathSync, statSync } from 'node:fs';
import { describeArchive } from '../../core/archive/describe';
import { isInside, ModelFiles } from '../../core/archive/files';
import { MANIFEST_FILE } from '../../core/archive/manifest';
import { selectOrThrow } from '../../core/checks/preflight';
import { messageOf, ServingError } from '../../core/errors';
import { type OpenedModel, openModel } from '../../core/packing/unpack';
import { megabytes, quote } from '../../core/text';
import type { Logger } from '../logger';
import { LoadedArchive } from './loaded-archive';
import type { Resources } from './resources';

/** How CUDA, its libraries and Python say that memory ran out. */
const OUT_OF_MEMORY = /out of memory|OutOfMemory|\bMemoryError|Failed to allocate memory|ALLOC_FAILED|bad_alloc/i;

export interface RegisteredArchive {
  /** The platform's opaque key, which is not the TargetModel. */
  readonly name: string;
  readonly url: string;
  readonly archive: LoadedArchive;
  readonly opened: OpenedModel;
}

/** The archives of a multi-model endpoint. The platform decides what is loaded, and learns of a lack of room by a 507. */
export class ArchiveRegistry {
  private readonly loaded = new Map<string, RegisteredArchive>();
  /** The last load or unload of each name. They run in turn, so that one never meets the other half done. */
  private readonly changes = new Map<string, Promise<unknown>>();

  constructor(
    private readonly root: string,
    private readonly resources: Resources,
    private readonly log: Logger,
  ) {}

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
      try {
        const archive = await this.loadWithinMemory(opened.directory, this.log.child({ archive: label }));
        this.loaded.set(name, { name, url, archive, opened });
      } catch (error) {
        await opened.close();
        throw error;
      }
    });
  }

  /** Resolves once its requests are answered and its workers are gone. */
  unload(name: string): Promise<void> {
    return this.inTurn(name, async () => {
      const { archive, opened } = this.get(name);
      this.loaded.delete(name);
      await archive.stop();
      await opened.close();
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
    const folder = existsSync(url) ? realpathSync(url) : undefined;
    if (folder && existsSync(this.root) && isInside(realpathSync(this.root), folder) && statSync(folder).isDirectory())
      return folder;
    throw new ServingError('REQUEST_MALFORMED', `"url" must be a folder under ${this.root}, got ${quote(url)}`);
  }

  private async loadWithinMemory(root: string, log: Logger): Promise<LoadedArchive> {
    const { resources } = this;
    const description = describeArchive(new ModelFiles(root), resources.settings);
    const howToChoose = `name it in the endpoint's defaultModels, or in the archive's ${MANIFEST_FILE}`;
    const { entry, preload } = selectOrThrow(description, { variables: {}, howToChoose });
    const versions = [entry, ...preload].flatMap((model) => model.versions);
    const noRoomBefore = this.lackOfRoom(versions.reduce((sum, version) => sum + version.sizeBytes, 0));
    if (noRoomBefore) throw noRoomBefore;

    const options = { root, description, entry, preload, hasServerToItself: false, resources, log };
    const archive = await LoadedArchive.load(options).catch((error: unknown) => {
      throw this.loaded.size > 0 && OUT_OF_MEMORY.test(messageOf(error))
        ? new ServingError('OUT_OF_MEMORY', messageOf(error))
        : error;
    });
    const noRoomAfter = this.lackOfRoom(0);
    if (!noRoomAfter) return archive;
    await archive.stop();
    throw noRoomAfter;
  }

  /** A 507 makes the platform unload other archives, so it is given only while there are some. */
  private lackOfRoom(moreBytes: number): ServingError | undefined {
    const needed = this.resources.hosts.residentBytes + moreBytes;
    const limit = this.resources.machine.memoryBytes;
    if (this.loaded.size === 0 || needed <= limit) return undefined;
    return new ServingError(
      'OUT_OF_MEMORY',
      `with this archive the server needs ${megabytes(needed)}, and it has ${megabytes(limit)}; unload another`,
    );
  }
}
