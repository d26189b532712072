// The layout of AWS's TensorFlow Serving container: NAME/VERSION/saved_model.pb at any depth, and code/inference.py.
import { posix } from 'node:path';
import { type Finding, finding } from '../findings';
import { readProgram } from '../python/imports';
import { readNeeds } from '../python/needs';
import { IN_TENSORFLOW_CONTAINER, packagesFor } from '../python/preinstalled';
import { scanPython } from '../python/scan';
import { firstDuplicate, quote, quoteAll } from '../text';
import { codeFactsOf } from './code';
import type { ModelDescription, SavedModel } from './description';
import type { ModelFiles } from './files';
import { describeHandler, importPathOf } from './handler-model';

export const TENSORFLOW_FUNCTIONS = ['handler', 'input_handler', 'output_handler'];

const SAVED_MODEL = /(^|\/)saved_model\.pb(txt)?$/;
const SCRIPT = 'inference.py';

/** Every SavedModel under `top`. One with no version folder counts only where none has one, as checkpoints have none. */
export function findSavedModels(files: ModelFiles, top: string): SavedModel[] {
  const folders = files
    .filesUnder(top)
    .filter(({ path }) => SAVED_MODEL.test(path))
    .map(({ path }) => path.replace(SAVED_MODEL, ''));
  const isVersion = (folder: string) => /^\d+$/.test(posix.basename(folder));
  const nameOf = (folder: string) => (folder.length > top.length && folder !== '.' ? posix.basename(folder) : 'model');
  return [...new Set(folders.some(isVersion) ? folders.filter(isVersion) : folders)].map((directory) =>
    isVersion(directory)
      ? { name: nameOf(posix.dirname(directory)), version: Number(posix.basename(directory)), directory }
      : { name: nameOf(directory), version: 1, directory },
  );
}

/**
 * One model holds all the SavedModels, as one TensorFlow Serving process does. A script is a second model that calls it,
 * so that each has its own workers: preprocessing fills the vCPUs while one copy of the weights has the GPU.
 */
export function describeTensorflowServing(
  files: ModelFiles,
  top: string,
  savedModels: readonly SavedModel[],
): ModelDescription[] {
  const folders = [top, ...savedModels.map(({ directory }) => directory).reverse()];
  // One at the top may only be a client.
  const loose = [posix.join(top, SCRIPT)].filter(
    (path) => files.has(path) && functionFindings(files, path).length === 0,
  );
  const script = [...folders.map((folder) => posix.join(folder, 'code', SCRIPT)), ...loose].find((path) =>
    files.has(path),
  );
  const importPath = script ? importPathOf(top, script) : [];
  const code = readProgram(files, script ? [script] : [], importPath);
  // Both share one environment, in which requirements can also choose the version of TensorFlow.
  const python = readNeeds(files, top, folders, [
    'tensorflow',
    'requests',
    ...packagesFor(code.imports, IN_TENSORFLOW_CONTAINER),
  ]);

  const name = savedModels[0]?.name ?? 'model';
  const server = describeHandler(files, { name, backend: 'tensorflow_serving', directory: top }, () => ({
    handler: { importPath: [], savedModels },
    python,
    findings: repeatFindings(savedModels),
  }));
  if (!script) return [server];

  const place = { name: name === 'inference' ? 'handler' : 'inference', directory: top };
  const handler = describeHandler(files, { ...place, backend: 'tensorflow_handler' }, () => ({
    handler: { script, importPath, savedModels },
    code: codeFactsOf(files, code),
    python,
    versions: [{ version: 1, directory: top, sizeBytes: 0 }],
    findings: functionFindings(files, script),
  }));
  return [{ ...handler, calls: [name] }, server];
}

function repeatFindings(savedModels: readonly SavedModel[]): Finding[] {
  const keyOf = ({ name, version }: SavedModel) => `version ${version} of ${quote(name)}`;
  const repeated = firstDuplicate(savedModels.map(keyOf));
  if (repeated === undefined) return [];
  const folders = savedModels.filter((model) => keyOf(model) === repeated).map(({ directory }) => directory);
  return [
    finding(
      'ARCHIVE_LAYOUT',
      { file: folders[0] },
      `${quoteAll(folders)} are each ${repeated}`,
      'keep one, or rename a folder',
    ),
  ];
}

function functionFindings(files: ModelFiles, file: string): Finding[] {
  const { definitions } = scanPython(files.readText(file));
  if (['*', ...TENSORFLOW_FUNCTIONS].some((name) => definitions.has(name))) return [];
  const cause = `it defines none of ${quoteAll(TENSORFLOW_FUNCTIONS)}, so nothing in it would be called`;
  return [finding('HANDLER_INVALID', { file, line: 1 }, cause, 'define one, or remove the file')];
}
