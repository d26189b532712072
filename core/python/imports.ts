import { posix } from 'node:path';
import type { ModelFiles } from '../files/model-files';
import { type PythonImport, scanFile } from './scan';
import { isStandardModule } from './standard-library';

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

export const EXTENDS_PATH = /\b(sys\.path|addsitedir)\b|^\s*from sys import .*\bpath\b/m;

/** Apart from an entry file, a larger source file is generated data, and is not searched for imports or calls. */
export const MAX_SOURCE_BYTES = 2 ** 20;

/** Follows imports from the entry files, so that a training script which lies beside them is left out. */
export function readProgram(files: ModelFiles, entries: readonly string[], importPath: readonly string[]): Program {
  const sources = new Map<string, When>();
  const imports: ExternalImport[] = [];
  const added: string[] = [];
  // A file is read by the surest way that leads to it, and its imports are no surer than that.
  const queues: string[][] = [[...entries], [], []];
  for (const [level, queue] of queues.entries()) {
    for (const file of queue) {
      if (sources.has(file) || (files.sizeOf(file) > MAX_SOURCE_BYTES && !entries.includes(file))) continue;
      sources.set(file, SUREST_FIRST[level] as When);
      const source = files.readText(file);
      if (EXTENDS_PATH.test(source) && !VENDORED.test(file)) added.push(...foldersMeantBy(files, file, source));
      for (const found of scanFile(files, file).imports) {
        const ownLevel = Math.max(level, SUREST_FIRST.indexOf(found.when));
        if (ownLevel > 0 && VENDORED.test(file)) continue;
        const [, dots = '', dotted = ''] = /^(\.*)(.*)$/.exec(found.module) ?? [];
        const parts = dotted.split('.').filter(Boolean);
        const [first = ''] = parts;
        const holder = (folders: readonly string[]) => folders.find((folder) => holdsModule(files, folder, first));
        const parent = posix.join(file, '../'.repeat(dots.length)).replace(/^\.\/?$|\/$/, '');
        const base = !dots ? holder(importPath) : first ? holder([parent]) : parent;
        // What may be on an added path is read, but an installed package of that name may still be the one meant.
        const likely = base ?? (dots || isStandardModule(first) ? undefined : holder(added));
        if (base === undefined) imports.push({ ...found, file, when: SUREST_FIRST[ownLevel] as When });
        if (likely !== undefined) queues[ownLevel]?.push(...sourcesOf(files, likely, parts, found.names));
      }
    }
  }
  return { sources: [...sources].map(([file, when]) => ({ file, when })), imports };
}

/** The folders that code may put on its path: those around its file, and those whose names it has in strings. */
function foldersMeantBy(files: ModelFiles, file: string, source: string): string[] {
  const words = new Set(source.match(/(?<=["'/])[\w.-]+(?=["'/])/g));
  const isMeant = (path: string) => file.startsWith(`${path}/`) || words.has(posix.basename(path));
  return [...files.entries.flatMap(({ path }) => (files.isDirectory(path) && isMeant(path) ? path : [])), ''];
}

/** A folder counts only with code in it, and one with no `__init__.py` cannot hide a module of Python's own. */
export function holdsModule(files: ModelFiles, folder: string, name: string): boolean {
  const isModule = (file: string) => /\.(pyc?|so)$/.test(file);
  return (
    files.children(folder).some((child) => child.startsWith(`${name}.`) && isModule(child)) ||
    (isStandardModule(name)
      ? files.has(posix.join(folder, name, '__init__.py'))
      : files.filesUnder(posix.join(folder, name)).some(({ path }) => isModule(path)))
  );
}

function sourcesOf(files: ModelFiles, base: string, parts: readonly string[], names: readonly string[]): string[] {
  const modules = [...parts.map((_part, index) => parts.slice(0, index + 1)), ...names.map((name) => [...parts, name])];
  return modules
    .map((module) => posix.join(base, ...module))
    .flatMap((path) => [`${path}.py`, `${path}/__init__.py`])
    .filter((path) => files.has(path));
}
