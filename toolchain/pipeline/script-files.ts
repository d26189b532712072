// Finds the files that a script needs. A script often lies beside a whole CDK app, or beside gigabytes of weights, so
// only what its code imports or names goes with it.

import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import type { Node } from '@babel/types';
import type { ASTNodeUnion } from 'py-ast';
import { failWith } from '../../core/base/findings';
import { decodeText, quote } from '../../core/base/text';
import { isInside, ModelFiles } from '../../core/files/model-files';
import { IMPORTABLE } from '../../core/formats/javascript/packages';
import { LOCK_FILE } from '../../core/python/lock';
import { scanPython } from '../../core/python/scan';
import { nodesOf, parseModule } from '../../core/python/syntax-tree';
import { textOf } from './python-results';
import { literalOf, nameOf, nodesUnder, parseScript } from './typescript-syntax';

export const JAVASCRIPT_FILE = /\.[cm]?[jt]s$/;

const EXTENSIONS = ['.ts', '.mts', '.js', '.mjs', '.cjs', '.json', '/index.ts', '/index.js'];

/** Stands in a string for the part that is computed as the code runs. */
const ANY = '\0';

/** Hidden files may hold secrets. */
const NEVER_INFERRED = /(^|\/)(\.|node_modules(\/|$))/;

/** Returns paths relative to the script's folder. `extra` is the user's own list, whose folders are taken whole. */
export function filesNeededBy(script: string, extra: readonly string[]): string[] {
  const folder = dirname(script);
  const usual = script.endsWith('.py') ? ['requirements.txt', LOCK_FILE] : [];
  const found = new Set([script, ...[...extra, ...usual].map((name) => resolve(folder, name)).filter(existsSync)]);
  const bringsPackages = extra.some((name) => name.startsWith('node_modules'));
  const code = new Set([script]);
  for (const path of code) {
    const { imported, strings } = path.endsWith('.py')
      ? readPython(path, folder)
      : readJavascript(path, folder, bringsPackages);
    for (const each of [...imported, ...strings.flatMap((text) => namedBy(text, folder))]) found.add(each);
    for (const each of imported) if (each.endsWith('.py') || JAVASCRIPT_FILE.test(each)) code.add(each);
  }
  const folders = extra.map((name) => resolve(folder, name));
  return [...found]
    .filter((path) => !folders.some((other) => other !== path && isInside(other, path)))
    .map((path) => relative(folder, path));
}

/** The files of a module or a package that lies beside the script. */
export function ownModule(name: string, folder: string): string[] {
  const [top = ''] = name.split('.');
  const files = top ? [...visibleFiles(`${top}.py`, folder), ...visibleFiles(top, folder)] : [];
  return files.some((path) => path.endsWith('.py')) ? files : [];
}

interface References {
  readonly imported: readonly string[];
  /** The strings that could be paths. The name of a tensor or of a dict's key is not one. */
  readonly strings: readonly string[];
}

function readPython(file: string, folder: string): References {
  const source = decodeText(readFileSync(file));
  const nodes = [...nodesOf(parseModule(source).statements)];
  const parts = new Set(
    nodes.flatMap((node): (ASTNodeUnion | null)[] =>
      node.nodeType === 'Dict'
        ? node.keys
        : node.nodeType === 'Subscript'
          ? [node.slice]
          : node.nodeType === 'JoinedStr'
            ? node.values
            : [],
    ),
  );
  const patternOf = (node: ASTNodeUnion) => textOf(node) ?? ANY;
  return {
    imported: scanPython(source).imports.flatMap(({ module }) => ownModule(module, folder)),
    strings: nodes.flatMap((node) =>
      parts.has(node) ? [] : node.nodeType === 'JoinedStr' ? node.values.map(patternOf).join('') : patternOf(node),
    ),
  };
}

function readJavascript(file: string, folder: string, bringsPackages: boolean): References {
  const nodes = [...nodesUnder(parseScript(file), true)];
  const specifiers = nodes.flatMap((node) => specifierOf(node) ?? []);
  const imported = specifiers.flatMap((node) => {
    const text = literalOf(node);
    if (text === undefined) return [];
    const fail = (cause: string, fix: string) =>
      failWith('IMPORT_MISSING', { file, line: node.loc?.start.line }, `it imports ${quote(text)}, ${cause}`, fix);
    if (!text.startsWith('.')) {
      const isProvided =
        bringsPackages || isBuiltin(text) || ['cdk-sagemaker-serving/step', ...IMPORTABLE].includes(text);
      return isProvided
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
  const names = nodes.flatMap((node): Node[] =>
    node.type === 'ObjectProperty'
      ? [node.key]
      : node.type === 'CallExpression' && /^(get|includes|call)$/.test(nameOf(node.callee) ?? '')
        ? node.arguments
        : [],
  );
  const others = new Set([...specifiers, ...names]);
  const strings = nodes.flatMap((node) =>
    others.has(node)
      ? []
      : node.type === 'TemplateLiteral'
        ? node.quasis.map(({ value }) => value.cooked).join(ANY)
        : (literalOf(node) ?? []),
  );
  return { imported, strings };
}

/** The module that a statement or a call loads. An import of types alone is removed before the step loads. */
function specifierOf(node: Node): Node | undefined {
  if (node.type === 'CallExpression')
    return node.callee.type === 'Import' || nameOf(node.callee) === 'require' ? node.arguments[0] : undefined;
  const isOfTypes = (each: object) =>
    ('importKind' in each && each.importKind === 'type') || ('exportKind' in each && each.exportKind === 'type');
  const parts: readonly object[] = ('specifiers' in node && node.specifiers) || [];
  return 'source' in node && !isOfTypes(node) && !(parts.length > 0 && parts.every(isOfTypes))
    ? (node.source ?? undefined)
    : undefined;
}

/** The files that a string names, as in 'index.json', `${directory}/tables` or `${directory}/part-${number}.bin`. */
function namedBy(text: string, folder: string): string[] {
  const name = text.replace(/^(\0|\.)?\/|\/$/g, '');
  if (name.length > 255 || !/[\p{L}\d]/u.test(name) || !isInside(folder, resolve(folder, name.replaceAll(ANY, ''))))
    return [];
  if (!name.includes(ANY)) return visibleFiles(name, folder);
  // Without a folder in front, it is far more likely to be a message than a path.
  if (!text.startsWith(`${ANY}/`) || !/[\p{L}\d]/u.test(name.replace(/\/.*/s, ''))) return [];
  const escaped = name.replace(/\/.*/s, '').replace(/[^\w\0]/g, '\\$&');
  const pattern = new RegExp(`^${escaped.replace(/\0+/g, '.*')}$`);
  return readdirSync(folder).flatMap((each) => (pattern.test(each) ? visibleFiles(each, folder) : []));
}

/** A file itself, or the files of a folder. */
function visibleFiles(name: string, folder: string): string[] {
  const path = resolve(folder, name);
  if (NEVER_INFERRED.test(name) || !existsSync(path)) return [];
  if (!statSync(path).isDirectory()) return [path];
  return new ModelFiles(path)
    .filesUnder('')
    .flatMap((entry) => (NEVER_INFERRED.test(entry.path) ? [] : join(path, entry.path)));
}
