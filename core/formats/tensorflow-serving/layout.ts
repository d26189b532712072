// The layout of AWS's TensorFlow Serving container: NAME/VERSION/saved_model.pb at any depth, and code/inference.py.

import { posix } from 'node:path';
import { type Finding, finding } from '../../base/findings';
import { firstDuplicate, quote, quoteAll } from '../../base/text';
import type { ModelFiles } from '../../files/model-files';
import { codeFactsOf } from '../../model/code';
import type { ArchiveLayout, ModelDescription, SavedModel } from '../../model/description';
import type { LayoutCandidate } from '../../model/format';
import { describeHandler, importPathOf } from '../../model/handler-model';
import { readProgram } from '../../python/imports';
import { readNeeds } from '../../python/needs';
import { packagesFor } from '../../python/preinstalled';
import { definesAny, scanFile } from '../../python/scan';
import { IN_TENSORFLOW_CONTAINER } from './container';

export const TENSORFLOW_FUNCTIONS = ['handler', 'input_handler', 'output_handler'];

const SAVED_MODEL = /(^|\/)saved_model\.pb(txt)?$/;
const SCRIPT = 'inference.py';

/**
 * Finds every SavedModel under `top`. Checkpoints have no version folder, so one without counts only if none has one.
 */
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

/** The SavedModels that TensorFlow Serving would load. A folder named `model.savedmodel` marks Triton's layout instead. */
export function servedSavedModels(files: ModelFiles, top: string): SavedModel[] {
  const savedModels = findSavedModels(files, top);
  return savedModels.some(({ directory }) => directory.endsWith('.savedmodel')) ? [] : savedModels;
}

/** A SavedModel is found at any depth, so the top of the archive is where the code is, or else the root. */
export function recogniseTensorflowServing(candidate: LayoutCandidate): ArchiveLayout | undefined {
  const { files, top, tops, isArchiveUnseen } = candidate;
  const codeTop = tops.find((each) => ['code', SCRIPT].some((name) => files.has(posix.join(each, name)))) ?? '';
  const savedModels = top === codeTop ? servedSavedModels(files, top) : [];
  const apart = scriptApart(candidate);
  if (savedModels.length === 0 && !(apart && isArchiveUnseen)) return undefined;
  return { top, models: describeTensorflowServing(files, top, savedModels, apart) };
}

/** The script in the code that is kept apart from the archive: the one that is named, or else any with the hooks. */
function scriptApart({ files, program = SCRIPT }: LayoutCandidate): string | undefined {
  const { codeFolder } = files;
  if (!codeFolder) return undefined;
  const names = [program, ...files.children(codeFolder).filter((name) => name.endsWith('.py'))];
  return names
    .map((name) => posix.join(codeFolder, name))
    .find((path) => definesAny(files, path, TENSORFLOW_FUNCTIONS));
}

/**
 * One model holds all the SavedModels, as one TensorFlow Serving process does. A script is a second model that calls it,
 * so that each has its own workers: preprocessing fills the vCPUs while one copy of the weights has the GPU.
 */
function describeTensorflowServing(
  files: ModelFiles,
  top: string,
  savedModels: readonly SavedModel[],
  apart: string | undefined,
): ModelDescription[] {
  const folders = [top, ...savedModels.map(({ directory }) => directory).reverse()];
  // An inference.py at the top may only be a client script, so it counts only if it defines a hook.
  const loose = [posix.join(top, SCRIPT)].filter(
    (path) => files.has(path) && functionFindings(files, path).length === 0,
  );
  const script =
    apart ?? [...folders.map((folder) => posix.join(folder, 'code', SCRIPT)), ...loose].find((path) => files.has(path));
  const importPath = script ? importPathOf(files, top, script) : [];
  const code = readProgram(files, script ? [script] : [], importPath);
  // The server and the script share one environment, in which requirements can also choose the version of TensorFlow.
  const python = readNeeds(files, top, folders, packagesFor(code.imports, IN_TENSORFLOW_CONTAINER));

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
  const { definitions } = scanFile(files, file);
  if (['*', ...TENSORFLOW_FUNCTIONS].some((name) => definitions.has(name))) return [];
  const cause = `it defines none of ${quoteAll(TENSORFLOW_FUNCTIONS)}, so nothing in it would be called`;
  return [finding('HANDLER_INVALID', { file, line: 1 }, cause, 'define one, or remove the file')];
}
