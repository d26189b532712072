// Finds the files that a script needs. A script often lies beside a whole CDK app, or beside gigabytes of weights, so
// only what its code imports or names goes with it.

import { existsSync, readFileSync, statSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { failWith } from '../../core/base/findings';
import { decodeText, lineAt, quote } from '../../core/base/text';
import { isInside, ModelFiles } from '../../core/files/model-files';
import { IMPORTABLE } from '../../core/formats/javascript/packages';
import { isCode, tokenize } from '../../core/formats/javascript/tokens';
import { PYTHON_CALLS } from '../../core/formats/python/calls';
import { LOCK_FILE } from '../../core/python/lock';
import { scanPython } from '../../core/python/scan';

export const JAVASCRIPT_FILE = /\.[cm]?[jt]s$/;

const EXTENSIONS = ['.ts', '.mts', '.js', '.mjs', '.cjs', '.json', '/index.ts', '/index.js'];

/** Returns paths relative to the script's folder. `extra` is the user's own list, and may name folders. */
export function filesNeededBy(script: string, extra: readonly string[]): string[] {
  const folder = dirname(script);
  const usual = script.endsWith('.py') ? ['requirements.txt', LOCK_FILE] : [];
  const found = new Set([script, ...[...extra, ...usual].map((name) => join(folder, name)).filter(existsSync)]);
  const bringsPackages = extra.some((name) => name.startsWith('node_modules'));
  for (const path of found) {
    if (relative(folder, path).startsWith('node_modules')) continue;
    const more = statSync(path).isDirectory()
      ? new ModelFiles(path)
          .filesUnder('')
          .flatMap((entry) => (entry.path.endsWith('.py') ? join(path, entry.path) : []))
      : path.endsWith('.py')
        ? neededByPython(path, folder)
        : JAVASCRIPT_FILE.test(path)
          ? neededByJavascript(path, folder, bringsPackages)
          : [];
    for (const each of more) found.add(each);
  }
  const paths = [...found];
  const outermost = paths.filter((path) => !paths.some((other) => other !== path && isInside(other, path)));
  return outermost.map((path) => relative(folder, path));
}

function neededByPython(file: string, folder: string): string[] {
  const source = decodeText(readFileSync(file));
  const modules = scanPython(source).imports.flatMap(({ module }) => module.split('.')[0] || []);
  const isModule = (path: string) =>
    existsSync(path) &&
    (path.endsWith('.py') ||
      (statSync(path).isDirectory() && new ModelFiles(path).children('').some((name) => name.endsWith('.py'))));
  const imported = modules.flatMap((name) => [join(folder, `${name}.py`), join(folder, name)]).filter(isModule);
  return [...imported, ...namedIn(PYTHON_CALLS.scan(source).strings, folder)];
}

function neededByJavascript(file: string, folder: string, bringsPackages: boolean): string[] {
  const source = decodeText(readFileSync(file));
  const tokens = tokenize(source);
  const specifiers = tokens.filter(({ kind }, index) => {
    const isImport =
      isCode(tokens[index - 1], 'from', 'import') ||
      (isCode(tokens[index - 1], '(') && isCode(tokens[index - 2], 'import', 'require'));
    if (kind !== 'string' || !isImport) return false;
    const statement = tokens.findLastIndex((token, at) => at < index && isCode(token, 'import', 'export', 'require'));
    return !isCode(tokens[statement + 1], 'type');
  });
  const imported = specifiers.flatMap(({ text, index }) => {
    const fail = (cause: string, fix: string) =>
      failWith('IMPORT_MISSING', { file, line: lineAt(source, index) }, `it imports ${quote(text)}, ${cause}`, fix);
    if (!text.startsWith('.')) {
      const isProvided = isBuiltin(text) || ['cdk-sagemaker-serving/step', ...IMPORTABLE].includes(text);
      return isProvided || bringsPackages
        ? []
        : fail(
            'which the endpoint does not have',
            "install it in the script's own folder, and give files: ['node_modules']",
          );
    }
    const base = resolve(dirname(file), text);
    const candidates = [
      base.replace(/\.([cm]?)js$/, '.$1ts'),
      base,
      ...EXTENSIONS.map((extension) => base + extension),
    ];
    const path = candidates.find((each) => statSync(each, { throwIfNoEntry: false })?.isFile());
    if (!path) return fail('which does not exist', 'correct the path');
    return isInside(folder, path) ? path : fail("which is outside the script's folder", 'move it in');
  });
  const strings = tokens.filter(
    (token) => !specifiers.includes(token) && (token.kind === 'string' || token.text.includes('${')),
  );
  return [
    ...imported,
    ...namedIn(
      strings.map(({ text }) => text),
      folder,
    ),
  ];
}

/** The files and folders that strings name, as in 'index.json' or `${directory}/index.json`. Hidden ones may hold secrets. */
function namedIn(strings: readonly string[], folder: string): string[] {
  return strings.flatMap((text) => {
    const name = text.replace(/^.*\}/s, '').replace(/^\.?\/|\/$/g, '');
    const isPlain =
      name.length < 256 && /^[^./\0][^\0]*$/.test(name) && !name.includes('/.') && basename(name) !== 'node_modules';
    return isPlain && existsSync(join(folder, name)) ? join(folder, name) : [];
  });
}
