import { type BigIntStats, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, join, posix, relative, sep } from 'node:path';
import { messageOf, ServingError, systemCode } from '../errors';
import { compareText, decodeText, quote } from '../text';

/** What editors, archivers and tools leave behind. Keeping it would make a hash depend on the machine. */
const CLUTTER = /^(\.git|\.DS_Store|\._.*|__MACOSX|__pycache__|\.ipynb_checkpoints|cdk\.out)$/;

export interface FileEntry {
  /** Relative to the root, with forward slashes. */
  readonly path: string;
  readonly stats: BigIntStats;
}

/** The listing of a model folder, with links followed and clutter left out. No content is read until asked for. */
export class ModelFiles {
  /** Every file and folder, in an order that is the same on every machine. */
  readonly entries: FileEntry[] = [];
  private readonly byPath = new Map<string, FileEntry>();
  private readonly childNames = new Map<string, string[]>();

  constructor(readonly root: string) {
    this.walk('', []);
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
    const names = this.attempt(directory, () => readdirSync(real)).filter((name) => !CLUTTER.test(name));
    this.childNames.set(directory, names.sort(compareText));
    for (const name of names) {
      const path = posix.join(directory, name);
      const stats = this.attempt(path, () => statSync(join(real, name), { bigint: true }));
      if (!stats.isFile() && !stats.isDirectory()) {
        throw new ServingError('ARCHIVE_UNREADABLE', `${quote(path)} is not a file or a folder; remove it`);
      }
      this.entries.push({ path, stats });
      this.byPath.set(path, { path, stats });
      if (stats.isDirectory()) this.walk(path, [...ancestors, real]);
    }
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
