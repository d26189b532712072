import {
  type BigIntStats,
  closeSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  realpathSync,
  statSync,
} from 'node:fs';
import { isAbsolute, join, posix, relative, resolve, sep } from 'node:path';
import { messageOf, systemCode } from '../base/errors';
import { failWith } from '../base/findings';
import { compareText, decodeText, quote } from '../base/text';

/**
 * The files that editors, archivers and tools leave behind. Packing them would make an asset hash depend on the
 * machine.
 */
const CLUTTER = /^(\.git|\.venv|\.DS_Store|\.[_#].*|__MACOSX|__pycache__|\.ipynb_checkpoints|cdk\.out)$/;

export function isClutter(name: string): boolean {
  return CLUTTER.test(name);
}

export interface FileEntry {
  /** The path relative to the root, with forward slashes. */
  readonly path: string;
  readonly stats: BigIntStats;
}

/** The listing of a model folder, with links followed and clutter left out. No content is read until asked for. */
export class ModelFiles {
  /** The paths that were left out as clutter. `links` has those of the symbolic links that were followed. */
  readonly clutter: string[] = [];
  readonly links: string[] = [];
  private readonly byPath = new Map<string, FileEntry>();
  private readonly childNames = new Map<string, string[]>();
  private readonly descendants = new Map<string, readonly FileEntry[]>();

  /**
   * `codeFolder` is the absolute path of code that is kept apart from the archive. Its files are read by their absolute
   * paths, which no file of the archive can have. Any file that is called `hiddenName` is left out.
   */
  constructor(
    readonly root: string,
    readonly codeFolder?: string,
    private readonly hiddenName?: string,
  ) {
    this.walk('', []);
    if (codeFolder) this.walk(codeFolder, []);
  }

  /** Every file and folder of the archive, in an order that is the same on every machine. */
  get entries(): FileEntry[] {
    return [...this.byPath.values()].filter(({ path }) => !isAbsolute(path));
  }

  /** Every folder below the root, and those of the code that is kept apart. */
  get folders(): string[] {
    return [...this.byPath.keys(), ...(this.codeFolder ? [this.codeFolder] : [])].filter((path) =>
      this.isDirectory(path),
    );
  }

  has(path: string): boolean {
    return this.byPath.has(path) || path === this.codeFolder;
  }

  isDirectory(path: string): boolean {
    return this.childNames.has(path);
  }

  /** The names directly inside a folder. The root is ''. */
  children(directory: string): readonly string[] {
    return this.childNames.get(directory) ?? [];
  }

  /** The names of the folders directly inside a folder, without hidden ones. */
  subfolders(directory: string): string[] {
    return this.children(directory).filter(
      (name) => !name.startsWith('.') && this.isDirectory(posix.join(directory, name)),
    );
  }

  /** Looks for `file` in a folder and its direct subfolders, and returns the folders that have it. */
  foldersHolding(directory: string, file: string): string[] {
    const folders = [directory, ...this.subfolders(directory).map((name) => posix.join(directory, name))];
    return folders.filter((folder) => this.has(posix.join(folder, file)));
  }

  /** Every file at any depth inside a folder. Many checks ask for this, so the answer is kept. */
  filesUnder(directory: string): readonly FileEntry[] {
    const files =
      this.descendants.get(directory) ??
      this.children(directory).flatMap((name) => {
        const path = posix.join(directory, name);
        return this.isDirectory(path) ? this.filesUnder(path) : (this.byPath.get(path) ?? []);
      });
    this.descendants.set(directory, files);
    return files;
  }

  /** A file of this name, in any case and at any depth inside a folder, for saying where a missing file really is. */
  findByName(name: string, directory = ''): string | undefined {
    const matches = (path: string) => posix.basename(path).toLowerCase() === name.toLowerCase();
    return this.filesUnder(directory).find(({ path }) => matches(path))?.path;
  }

  /** The size of a file, or of all that a folder holds. */
  sizeOf(path: string): number {
    if (!this.isDirectory(path)) return Number(this.byPath.get(path)?.stats.size ?? 0);
    return this.filesUnder(path).reduce((sum, { stats }) => sum + Number(stats.size), 0);
  }

  readBytes(path: string): Buffer {
    return this.attempt(path, () => readFileSync(resolve(this.root, path)));
  }

  /** Reads up to `length` bytes from the start of a file. */
  readHead(path: string, length: number): Buffer {
    return this.readRange(path, 0, length);
  }

  /** Reads up to `length` bytes from the end of a file. */
  readTail(path: string, length: number): Buffer {
    return this.readRange(path, Math.max(this.sizeOf(path) - length, 0), length);
  }

  readText(path: string): string {
    return decodeText(this.readBytes(path));
  }

  readRange(path: string, position: number, length: number): Buffer {
    return this.attempt(path, () => {
      const buffer = Buffer.alloc(Math.min(length, this.sizeOf(path)));
      const descriptor = openSync(resolve(this.root, path), 'r');
      try {
        return buffer.subarray(0, readSync(descriptor, buffer, { position }));
      } finally {
        closeSync(descriptor);
      }
    });
  }

  private walk(directory: string, ancestors: readonly string[]): void {
    const real = this.attempt(directory, () => realpathSync.native(resolve(this.root, directory)));
    if (ancestors.includes(real))
      failWith(
        'ARCHIVE_UNREADABLE',
        { file: directory },
        `${quote(directory)} links to a folder that holds it`,
        'remove the link',
      );
    const listing = this.attempt(directory, () => readdirSync(real, { withFileTypes: true })).sort((a, b) =>
      compareText(a.name, b.name),
    );
    for (const entry of listing) {
      if (isClutter(entry.name)) this.clutter.push(posix.join(directory, entry.name));
      else if (entry.isSymbolicLink()) this.links.push(posix.join(directory, entry.name));
    }
    const names = listing.map(({ name }) => name).filter((name) => !isClutter(name) && name !== this.hiddenName);
    const children = names.map((name) => {
      const path = posix.join(directory, name);
      const stats = this.attempt(path, () => statSync(join(real, name), { bigint: true }));
      if (!stats.isFile() && !stats.isDirectory()) {
        failWith('ARCHIVE_UNREADABLE', { file: path }, `${quote(path)} is not a file or a folder`, 'remove it');
      }
      if (stats.isDirectory()) this.walk(path, [...ancestors, real]);
      return { name, path, stats, isEmpty: stats.isDirectory() && this.children(path).length === 0 };
    });

    // Git drops empty folders, so keeping them would give one commit two hashes. The exception is an ensemble's empty
    // version folder, which alone records its version, unless that is the default of 1.
    const isVersion = ({ name }: { name: string }) => /^\d+$/.test(name);
    const versions = children.filter(isVersion);
    const recordsVersion =
      names.includes('config.pbtxt') &&
      versions.every(({ isEmpty }) => isEmpty) &&
      versions.some(({ name }) => name !== '1');
    const isKept = (child: (typeof children)[number]) => !child.isEmpty || (recordsVersion && isVersion(child));
    const kept = children.filter(isKept);
    for (const child of children) if (!isKept(child)) this.childNames.delete(child.path);
    this.childNames.set(
      directory,
      kept.map(({ name }) => name),
    );
    for (const { path, stats } of kept) this.byPath.set(path, { path, stats });
  }

  private attempt<T>(path: string, read: () => T): T {
    try {
      return read();
    } catch (error) {
      return unreadable(path, error);
    }
  }
}

export function unreadable(path: string, error: unknown): never {
  const reason = systemCode(error) === 'ENOENT' ? 'it is a link to nothing' : messageOf(error);
  return failWith(
    'ARCHIVE_UNREADABLE',
    { file: path },
    `cannot read ${quote(path)}: ${reason}`,
    'fix or remove it',
    error,
  );
}

/** Whether `path` is `directory` or lies under it. Links are not resolved. */
export function isInside(directory: string, path: string): boolean {
  const route = relative(directory, path);
  return route !== '..' && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}
