import type { Place } from '../base/findings';
import type { ModelFiles } from '../files/model-files';
import { EXTENDS_PATH, type ExternalImport, holdsModule, type Program, VENDORED } from '../python/imports';
import { withoutComments } from '../python/source-text';

/** Matches a subprocess call that runs `pip install`, or that command written as a list. */
const PIP_INSTALL =
  /\b(system|call|check_call|check_output|run|Popen|main)\s*\([^)]{0,300}?\bpip3?["',\s]+install\b|["']pip3?["']\s*,\s*["']install["']/;
/** A shell script may run pip too. */
const MENTIONS_PIP = /\bpip3?\b|\.sh["']/;
const MAKES_MODULES = /\bsys\.modules\[[^\]]+\]\s*=[^=]|\bsys\.(meta_path|modules\.(update|setdefault))\b/;

export interface CodeFacts {
  /** The Python files that the model runs. */
  readonly sources: Program['sources'];
  /** The imports of those files that no file of the archive provides. */
  readonly imports: readonly ExternalImport[];
  /** The models that it names in its calls. A target is not certain where the call may be to something else. */
  readonly targets: readonly (Place & { readonly name: string; readonly isCertain: boolean })[];
  /** Where the code runs `pip install`, if it does. A call inside a block may never be reached. */
  readonly installsPackages?: Place & { readonly isInBlock: boolean };
  /** Whether the code may run pip in any way, so that it needs an environment which it can change. */
  readonly mayRunPip: boolean;
  /**
   * Whether the code can import modules that no scan could find: from a zip, or through its own entries in
   * `sys.modules`.
   */
  readonly makesModules: boolean;
}

/** The text of the user's own source files, without their comments. Line numbers still hold. */
export function codeTexts(files: ModelFiles, sources: Program['sources']): { file: string; text: string }[] {
  return sources
    .filter(({ file }) => !VENDORED.test(file))
    .map(({ file }) => ({ file, text: withoutComments(files.readText(file)) }));
}

/** Collects what the checks need to know about the source files that `readProgram` found. */
export function codeFactsOf(files: ModelFiles, { sources, imports }: Program): CodeFacts {
  const texts = codeTexts(files, sources);
  const installs = texts.flatMap(({ file, text }) => {
    const match = PIP_INSTALL.exec(text);
    const lines = text.slice(0, match?.index).split('\n');
    return match ? { file, line: lines.length, isInBlock: /^\s/.test(lines.at(-1) ?? '') } : [];
  });
  // Code that extends its own path can import from any folder of the archive.
  const extendsPath = texts.some(({ text }) => EXTENDS_PATH.test(text));
  const folders = extendsPath ? ['', ...files.folders] : [];
  return {
    sources,
    imports: imports.filter(
      ({ module }) => !folders.some((folder) => holdsModule(files, folder, module.split('.')[0] ?? '')),
    ),
    targets: [],
    installsPackages: installs[0],
    mayRunPip: texts.some(({ text }) => MENTIONS_PIP.test(text)),
    makesModules: texts.some(
      ({ text }) => MAKES_MODULES.test(text) || (extendsPath && /\.(zip|egg|whl)["'/]/.test(text)),
    ),
  };
}
