// The layout of AWS's TensorFlow Serving container: NAME/VERSION/saved_model.pb at any depth, and code/inference.py.
import { posix } from 'node:path';
import { ServingError } from '../errors';
import { readProgram } from '../python/imports';
import { readNeeds } from '../python/needs';
import { IN_TENSORFLOW_CONTAINER, packagesFor } from '../python/preinstalled';
import { scanPython } from '../python/scan';
import { firstDuplicate, quote, quoteAll } from '../text';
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
  const script = [...folders.map((folder) => posix.join(folder, 'code', SCRIPT)), posix.join(top, SCRIPT)].find(
    (path) => files.has(path),
  );
  const importPath = script ? importPathOf(top, script) : [];
  // Both share one environment, in which requirements can also choose the version of TensorFlow.
  const needs = () => {
    const imported = packagesFor(
      readProgram(files, script ? [script] : [], importPath).imports,
      IN_TENSORFLOW_CONTAINER,
    );
    return readNeeds(files, top, folders, ['tensorflow', 'requests', ...imported]);
  };

  const name = savedModels[0]?.name ?? 'model';
  const server = describeHandler(files, { name, backend: 'tensorflow_serving', directory: top }, () => {
    checkDistinct(savedModels);
    return { handler: { importPath: [], savedModels }, python: needs() };
  });
  if (!script) return [server];

  const place = { name: name === 'inference' ? 'handler' : 'inference', directory: top };
  const handler = describeHandler(files, { ...place, backend: 'tensorflow_handler' }, () => {
    checkFunctions(files, script);
    return {
      handler: { script, importPath, savedModels },
      python: server.python ?? needs(),
      versions: [{ version: 1, directory: top, sizeBytes: 0 }],
    };
  });
  return [{ ...handler, calls: [name] }, server];
}

function checkDistinct(savedModels: readonly SavedModel[]): void {
  const keyOf = ({ name, version }: SavedModel) => `version ${version} of ${quote(name)}`;
  const repeated = firstDuplicate(savedModels.map(keyOf));
  if (repeated === undefined) return;
  const folders = savedModels.filter((model) => keyOf(model) === repeated).map(({ directory }) => directory);
  throw new ServingError('ARCHIVE_LAYOUT', `${quoteAll(folders)} are each ${repeated}; keep one, or rename a folder`);
}

function checkFunctions(files: ModelFiles, script: string): void {
  const { definitions } = scanPython(files.readText(script));
  if (['*', ...TENSORFLOW_FUNCTIONS].some((name) => definitions.has(name))) return;
  throw new ServingError(
    'HANDLER_INVALID',
    `${script} defines none of ${quoteAll(TENSORFLOW_FUNCTIONS)}, so nothing in it would be called; ` +
      'define one, or remove the file',
  );
}
