import { createHash } from 'node:crypto';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isInside } from '../../core/files/model-files';

/** An app's code and settings. Logs and data are left out, since a file that grows as we print would never rest. */
const APP_FILE = /\.([cm]?[jt]s|py|json|ya?ml|toml)$/;

const OTHER_FOLDER = /^(\..*|node_modules|cdk\.out|__pycache__|v?env|tests?)$/;

const MAX_HASHED_BYTES = 2 ** 20;

/** Tells which of a project's files have changed. It compares contents, because a compiler rewrites files as they were. */
export class AppFiles {
  private known = new Map<string, { readonly stamp: string; readonly hash: string }>();

  constructor(private readonly project: string) {}

  /** Returns the files that changed since the last call. Those under `followed` belong to models, and are left out. */
  async changed(followed: readonly string[]): Promise<string[]> {
    const before = this.known;
    const now: typeof before = new Map();
    const isApp = (path: string) => !followed.some((each) => isInside(each, path));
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
