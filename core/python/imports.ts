import { posix } from 'node:path';
import type { ModelFiles } from '../archive/files';
import { type PythonImport, scanPython } from './scan';

export interface ExternalImport extends PythonImport {
  readonly file: string;
}

type When = PythonImport['when'];

const SUREST_FIRST: readonly When[] = ['always', 'deferred', 'guarded'];

export interface Program {
  /** The source files that the entry files reach by importing, themselves included, and how surely each runs. */
  readonly sources: readonly { readonly file: string; readonly when: When }[];
  /** What those import from outside the archive. */
  readonly imports: readonly ExternalImport[];
}

/** Libraries that were copied in. What they import only if they can is their own affair. */
export const VENDORED = /(^|\/)(node_modules|site-packages|code\/lib|lib\/python3[\d.]*)\//;

const MAX_SOURCE_BYTES = 2 ** 20;

/** Follows imports from the entry files, so that a training script which lies beside them is left out. */
export function readProgram(files: ModelFiles, entries: readonly string[], importPath: readonly string[]): Program {
  const sources = new Map<string, When>();
  const imports: ExternalImport[] = [];
  // A file is read by the surest way that leads to it, and its imports are no surer than that.
  const queues: string[][] = [[...entries], [], []];
  for (const [level, queue] of queues.entries()) {
    for (const file of queue) {
      if (sources.has(file) || files.sizeOf(file) > MAX_SOURCE_BYTES) continue;
      sources.set(file, SUREST_FIRST[level] as When);
      for (const found of scanPython(files.readText(file)).imports) {
        const ownLevel = Math.max(level, SUREST_FIRST.indexOf(found.when));
        if (ownLevel > 0 && VENDORED.test(file)) continue;
        const [, dots = '', dotted = ''] = /^(\.*)(.*)$/.exec(found.module) ?? [];
        const parts = dotted.split('.').filter(Boolean);
        const base = dots
          ? posix.join(file, '../'.repeat(dots.length))
          : importPath.find((folder) => holdsModule(files, folder, parts[0] ?? ''));
        if (base === undefined) imports.push({ ...found, file, when: SUREST_FIRST[ownLevel] as When });
        else queues[ownLevel]?.push(...sourcesOf(files, base, parts, found.names));
      }
    }
  }
  return { sources: [...sources].map(([file, when]) => ({ file, when })), imports };
}

/** A folder counts only with code in it, since Python prefers an installed package to one that has none. */
export function holdsModule(files: ModelFiles, folder: string, name: string): boolean {
  const isModule = (file: string) => /\.(pyc?|so)$/.test(file);
  return (
    files.children(folder).some((child) => child.startsWith(`${name}.`) && isModule(child)) ||
    files.filesUnder(posix.join(folder, name)).some(({ path }) => isModule(path))
  );
}

function sourcesOf(files: ModelFiles, base: string, parts: readonly string[], names: readonly string[]): string[] {
  const modules = [...parts.map((_part, index) => parts.slice(0, index + 1)), ...names.map((name) => [...parts, name])];
  return modules
    .map((module) => posix.join(base, ...module))
    .flatMap((path) => [`${path}.py`, `${path}/__init__.py`])
    .filter((path) => files.has(path));
}
