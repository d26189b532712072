import { type BigIntStats, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, join, posix, relative, sep } from 'node:path';
import { messageOf, ServingError, systemCode } from '../errors';
import { compareText, decodeText, quote } from '../text';

/** What editors, archivers and tools leave behind. Keeping it would make a hash depend on the machine. */
const CLUTTER = /^(\.git|\.DS_Store|\._.*|__MACOSX|__pycache__|\.ipynb_checkpoints|cdk\.out)$/;

export function isClutter(name: string): boolean {
  return CLUTTER.test(name);
}

export interface FileEntry {
  /** Relative to the root, with forward slashes. */
  readonly path: string;
  readonly stats: BigIntStats;
}

/** The listing of a model folder, with links followed and clutter left out. No content is read until asked for. */
export class ModelFiles {
  private readonly byPath = new Map<string, FileEntry>();
  private readonly childNames = new Map<string, string[]>();

  constructor(readonly root: string) {
    this.walk('', []);
  }

  /** Every file and folder, in an order that is the same on every machine. */
  get entries(): FileEntry[] {
    return [...this.byPath.values()];
  }

  has(path: string): boolean {
    return this.byPath.has(path);
  }

  isDirectory(path: string): boolean {
    return this.childNames.has(path);
  }

  /** The names directly inside a folder. The root is ''. */
  children(directory: string): readonly string[] {
    return this.childNames.get(directory) ?? [];
  }

  /** Every file at any depth inside a folder. */
  filesUnder(directory: string): FileEntry[] {
    return this.children(directory).flatMap((name) => {
      const path = posix.join(directory, name);
      return this.isDirectory(path) ? this.filesUnder(path) : (this.byPath.get(path) ?? []);
    });
  }

  /** The size of a file, or of all that a folder holds. */
  sizeOf(path: string): number {
    if (!this.isDirectory(path)) return Number(this.byPath.get(path)?.stats.size ?? 0);
    return this.filesUnder(path).reduce((sum, { stats }) => sum + Number(stats.size), 0);
  }

  readText(path: string): string {
    try {
      return decodeText(readFileSync(join(this.root, path)));
    } catch (error) {
      throw this.unreadable(path, error);
    }
  }

  private walk(directory: string, ancestors: readonly string[]): void {
    const real = realpathSync(join(this.root, directory));
    if (ancestors.includes(real)) {
      throw new ServingError(
        'ARCHIVE_UNREADABLE',
        `${quote(directory)} links to a folder that holds it; remove the link`,
      );
    }
    const names = this.attempt(directory, () => readdirSync(real)).filter((name) => !isClutter(name));
    const children = names.sort(compareText).map((name) => {
      const path = posix.join(directory, name);
      const stats = this.attempt(path, () => statSync(join(real, name), { bigint: true }));
      if (!stats.isFile() && !stats.isDirectory()) {
        throw new ServingError('ARCHIVE_UNREADABLE', `${quote(path)} is not a file or a folder; remove it`);
      }
      if (stats.isDirectory()) this.walk(path, [...ancestors, real]);
      return { name, path, stats, isEmpty: stats.isDirectory() && this.children(path).length === 0 };
    });

    // Git drops empty folders, so keeping them would give one commit two hashes. The exception is an ensemble's
    // version, which the empty folder alone records, unless that is the 1 that we assume anyway.
    const versions = children.filter(({ name }) => /^\d+$/.test(name));
    const recordsVersion =
      names.includes('config.pbtxt') &&
      versions.every(({ isEmpty }) => isEmpty) &&
      versions.some(({ name }) => name !== '1');
    const isKept = (child: (typeof children)[number]) => !child.isEmpty || (recordsVersion && versions.includes(child));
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
      throw this.unreadable(path, error);
    }
  }

  private unreadable(path: string, error: unknown): ServingError {
    const reason = systemCode(error) === 'ENOENT' ? 'it is a link to nothing; mend or remove it' : messageOf(error);
    return new ServingError('ARCHIVE_UNREADABLE', `cannot read ${quote(path)}: ${reason}`);
  }
}

/** Whether `path` is `directory` or lies under it. Links are not resolved. */
export function isInside(directory: string, path: string): boolean {
  const route = relative(directory, path);
  return route !== '..' && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}
