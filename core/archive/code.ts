// What a model's own code imports and calls, found without running it.
import { posix } from 'node:path';
import type { Place } from '../findings';
import { EXTENDS_PATH, type ExternalImport, holdsModule, type Program, readProgram, VENDORED } from '../python/imports';
import type { ModelFiles } from './files';
import { type Language, scanCode } from './scan';

const SOURCE_FILES = { python: /\.py$/, javascript: /\.[cm]?[jt]s$/ };
const MAX_SOURCE_BYTES = 2 ** 20;

/** A call that has pip's command in it, or that command as a list. */
const PIP_INSTALL =
  /\b(system|call|check_call|check_output|run|Popen|main)\s*\([^)]{0,300}?\bpip3?["',\s]+install\b|["']pip3?["']\s*,\s*["']install["']/;
const MAKES_MODULES = /\bsys\.modules\[[^\]]+\]\s*=[^=]|\bsys\.(meta_path|modules\.(update|setdefault))\b/;

export interface CodeFacts {
  /** The Python files that it runs. */
  readonly sources: Program['sources'];
  /** What those import that is nowhere in the archive. */
  readonly imports: readonly ExternalImport[];
  /** The models that it names in its calls. */
  readonly targets: readonly (Place & { readonly name: string })[];
  /** Where it runs pip, if it does. In a block, it may never come to that. */
  readonly installsPackages?: Place & { readonly isInBlock: boolean };
  /** Whether it can import what no scan could find: from a zip, or by its own entries in `sys.modules`. */
  readonly makesModules: boolean;
  /** Whether it may add to its config as it loads. */
  readonly completesConfig: boolean;
}

/** The facts of a program that has been read. */
export function codeFactsOf(files: ModelFiles, { sources, imports }: Program): CodeFacts {
  const texts = sources
    .filter(({ file }) => !VENDORED.test(file))
    .map(({ file }) => ({ file, text: files.readText(file) }));
  const installs = texts.flatMap(({ file, text }) => {
    const code = text.replace(/^[ \t]*#.*/gm, '');
    const match = PIP_INSTALL.exec(code);
    const lines = code.slice(0, match?.index).split('\n');
    return match ? { file, line: lines.length, isInBlock: /^\s/.test(lines.at(-1) ?? '') } : [];
  });
  // Code that extends its own path can import from any folder of the archive.
  const extendsPath = texts.some(({ text }) => EXTENDS_PATH.test(text));
  const folders = extendsPath
    ? ['', ...files.entries.flatMap(({ path }) => (files.isDirectory(path) ? path : []))]
    : [];
  return {
    sources,
    imports: imports.filter(
      ({ module }) => !folders.some((folder) => holdsModule(files, folder, module.split('.')[0] ?? '')),
    ),
    targets: [],
    installsPackages: installs[0],
    makesModules: texts.some(
      ({ text }) => MAKES_MODULES.test(text) || (extendsPath && /\.(zip|egg|whl)["'/]/.test(text)),
    ),
    completesConfig:
      !texts.some(({ text }) => /^class TritonPythonModel(\((object)?\))?:/m.test(text)) ||
      texts.some(({ text }) => text.includes('auto_complete_config')),
  };
}

export interface ModelCode {
  readonly facts: CodeFacts;
  /** Every string in its code, and those among them that may name a model which it calls. */
  readonly strings: readonly string[];
  readonly mayCall: readonly string[];
  readonly hasComputedTarget: boolean;
}

/** Reads the code of a model in Triton's layout. `retired` is the folders of the versions that are not served. */
export function readModelCode(
  files: ModelFiles,
  language: Language,
  directory: string,
  entries: readonly string[],
  retired: readonly string[],
): ModelCode {
  const scans = files
    .filesUnder(directory)
    .filter(
      ({ path, stats }) => SOURCE_FILES[language].test(path) && !VENDORED.test(path) && stats.size < MAX_SOURCE_BYTES,
    )
    .filter(({ path }) => !retired.some((folder) => path.startsWith(`${folder}/`)))
    .map(({ path }) => ({ file: path, ...scanCode(files.readText(path), language) }));
  const folders = [...entries.map((entry) => posix.dirname(entry).replace(/^\.$/, '')), directory];
  const facts = codeFactsOf(files, readProgram(files, language === 'python' ? entries : [], folders));
  const runs = (file: string) => entries.includes(file) || facts.sources.some((source) => source.file === file);
  const targets = scans.flatMap(({ file, targets }) => targets.map((target) => ({ ...target, file })));
  return {
    facts: { ...facts, targets: targets.filter(({ file }) => runs(file)) },
    strings: scans.flatMap((scan) => scan.strings),
    mayCall: targets.map(({ name }) => name),
    hasComputedTarget: scans.some((scan) => scan.hasComputedTarget),
  };
}
