import { posix } from 'node:path';
import type { ModelFiles } from '../archive/files';
import { type PythonImport, scanPython } from './scan';

export interface ExternalImport extends PythonImport {
  readonly file: string;
}

export interface Program {
  /** The source files that the entry files reach by importing, themselves included. */
  readonly sources: readonly string[];
  /** What those import from outside the archive. */
  readonly imports: readonly ExternalImport[];
}

/** Libraries that were copied in. What they import only if they can is their own affair. */
export const VENDORED = /(^|\/)(node_modules|site-packages|code\/lib|lib\/python3[\d.]*)\//;

const MAX_SOURCE_BYTES = 2 ** 20;

/** Follows imports from the entry files, so that a training script which lies beside them is left out. */
export function readProgram(files: ModelFiles, entries: readonly string[], importPath: readonly string[]): Program {
  const sources = new Set(entries);
  const imports: ExternalImport[] = [];
  for (const file of sources) {
    if (files.sizeOf(file) > MAX_SOURCE_BYTES) continue;
    for (const found of scanPython(files.readText(file)).imports) {
      if (found.when !== 'always' && VENDORED.test(file)) continue;
      const [, dots = '', dotted = ''] = /^(\.*)(.*)$/.exec(found.module) ?? [];
      const parts = dotted.split('.').filter(Boolean);
      const base = dots
        ? posix.join(file, '../'.repeat(dots.length))
        : importPath.find((folder) => holdsModule(files, folder, parts[0] ?? ''));
      if (base === undefined) imports.push({ ...found, file });
      // What a guarded import reaches may never run, so its own imports cannot be demanded either.
      else if (found.when !== 'guarded' || !VENDORED.test(`${base}/`))
        for (const source of sourcesOf(files, base, parts, found.names)) sources.add(source);
    }
  }
  return { sources: [...sources], imports };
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
