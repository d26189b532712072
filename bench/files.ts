import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

export const BUNDLE = resolve('dist/smserve');
export const MODELS = resolve('.cache/models/bench');

/** These Python environments are created by scripts/setup.mjs. */
export const PYTHON = resolve('.cache/python/bin/python');
export const FORESTS = resolve('.cache/forests');
export const TORCH = resolve('.cache/torch');

const scratch = mkdtempSync(join(tmpdir(), 'smserve-bench-'));
process.once('exit', () => rmSync(scratch, { recursive: true, force: true }));

export function newFolder(fill: (folder: string) => void = () => {}): string {
  const folder = mkdtempSync(join(scratch, 'f'));
  fill(folder);
  return folder;
}

export function writeFiles(folder: string, files: Readonly<Record<string, string | Buffer>>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

/** Makes the archive for one of AWS's containers with a Python environment, and returns its folder. */
export function archiveFor(container: string, environment: string): string {
  const python = join(environment, 'bin/python');
  return newFolder((folder) => execFileSync(python, ['bench/make_archive.py', container, folder], { stdio: 'pipe' }));
}
