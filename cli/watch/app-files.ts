import { createHash } from 'node:crypto';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { isInside } from '../../core/files/model-files';
import { stateOf } from './state';

/** An app's code and settings. Logs and data are left out, since a file that grows as we print would never rest. */
const APP_FILE = /\.([cm]?[jt]s|py|json|ya?ml|toml)$/;

/** What an app might write as it runs. */
const DATA_FILE = /(?<!\/cdk)\.(json|ya?ml|toml)$/;

const OTHER_FOLDER = /^(\..*|node_modules|cdk\.out|__pycache__|v?env|tests?)$/;

const MAX_HASHED_BYTES = 2 ** 20;

/** Tells which of a project's files have changed. It compares contents, because a compiler rewrites files as they were. */
export class AppFiles {
  private known = new Map<string, { readonly stamp: string; readonly hash: string }>();

  private readonly changes = new Set<string>();
  private followed: readonly string[] = [];
  /** The files that the last failure named, with their state. One of them may be a model that is yet to be made. */
  private suspects = new Map<string, string>();
  /** The files that changed while the app last ran, and those that did so twice running, which it must be writing. */
  private changedInLastRun: readonly string[] = [];
  private readonly generated = new Set<string>();

  constructor(private readonly project: string) {}

  get hasChanged(): boolean {
    return this.changes.size > 0;
  }

  takeChanges(): string[] {
    const changes = [...this.changes];
    this.changes.clear();
    return changes;
  }

  async takeAsItIs(): Promise<void> {
    await this.changed();
  }

  /** Notes the files that have changed. Those under `followed` belong to models, and are left out. */
  async look(followed = this.followed): Promise<void> {
    this.followed = followed;
    for (const path of await this.changed()) if (!this.generated.has(path)) this.changes.add(path);
    for (const [path, state] of this.suspects)
      if (stateOf(path) !== state && this.suspects.delete(path)) this.changes.add(path);
  }

  /** Runs the app, and learns which files it writes itself, since following those would run it for ever. */
  async during<T>(run: () => Promise<T>): Promise<T> {
    const result = await run();
    await this.look();
    const written = [...this.changes].filter((path) => DATA_FILE.test(path));
    for (const path of written.filter((each) => this.changedInLastRun.includes(each))) {
      this.generated.add(path);
      this.changes.delete(path);
    }
    this.changedInLastRun = written;
    return result;
  }

  followNamedIn(failure: string): void {
    const named = [...failure.matchAll(/error [A-Z_]+: ([^:\n]+)|(\/.+?) does not exist/g)];
    const paths = named.map(([, place, missing]) => resolve(this.project, place ?? missing ?? ''));
    this.suspects = new Map(paths.filter((path) => !isInside(path, this.project)).map((path) => [path, stateOf(path)]));
  }

  private async changed(): Promise<string[]> {
    const before = this.known;
    const now: typeof before = new Map();
    const isApp = (path: string) => !this.followed.some((each) => isInside(each, path));
    const walk = async (folder: string): Promise<void> => {
      for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
        const path = join(folder, entry.name);
        if (entry.isDirectory() && !OTHER_FOLDER.test(entry.name) && isApp(path)) await walk(path);
        const stats = APP_FILE.test(entry.name) ? await stat(path).catch(() => undefined) : undefined;
        if (!stats?.isFile()) continue;
        const [stamp, old] = [`${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`, before.get(path)];
        now.set(
          path,
          old?.stamp === stamp ? old : { stamp, hash: stats.size > MAX_HASHED_BYTES ? stamp : await hashOf(path) },
        );
      }
    };
    await walk(this.project);
    this.known = now;
    const paths = new Set([...before.keys(), ...now.keys()]);
    return [...paths].filter((path) => before.get(path)?.hash !== now.get(path)?.hash && isApp(path));
  }
}

async function hashOf(path: string): Promise<string> {
  return createHash('sha256')
    .update(await readFile(path).catch(() => ''))
    .digest('hex');
}
