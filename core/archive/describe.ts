import { posix } from 'node:path';
import { backendOfFiles } from '../backends';
import { inspectModels } from '../checks/inspect';
import { failWith } from '../findings';
import { quoteAll } from '../text';
import { CONFIG_FILE, describeModel, versionFolders } from './describe-model';
import type { ArchiveDescription } from './description';
import type { ModelFiles } from './files';
import { MANIFEST_FILE, readManifest } from './manifest';
import { definesAny, describeToolkit, findToolkitScripts, findTorchFiles } from './pytorch-toolkit';
import { describeTensorflowServing, findSavedModels } from './tensorflow-serving';
import { describeTorchserve, TORCHSERVE_MANIFEST } from './torchserve';

export interface DescribeOptions {
  /** The value of SAGEMAKER_PROGRAM, which names the script of a PyTorch archive. */
  readonly program?: string;
}

/** Reads a model folder of any supported layout into the one description that everything else works from. */
export function describeArchive(files: ModelFiles, { program }: DescribeOptions = {}): ArchiveDescription {
  const tops = possibleTops(files, '');
  const { top, models } = readContainerLayout(files, tops, program) ?? readTritonLayout(files);
  const manifest = [MANIFEST_FILE, posix.join(top, MANIFEST_FILE)].find((path) => files.has(path));
  const { defaultModel } = manifest ? readManifest(files, manifest) : {};
  return { ...inspectModels(files, top, models), defaultModel };
}

type Layout = Pick<ArchiveDescription, 'top' | 'models'>;

/** The root, and each folder that is alone in the one before: `tar czf model.tar.gz folder` wraps everything in one. */
function possibleTops(files: ModelFiles, directory: string): string[] {
  const [only, ...others] = subfolders(files, directory);
  const holdsCode = () => files.isDirectory(posix.join(directory, only ?? '', 'code'));
  const wraps =
    only &&
    others.length === 0 &&
    only !== 'code' &&
    (!/^\d+$/.test(only) || (holdsCode() && findSavedModels(files, directory).length === 0));
  return [directory, ...(wraps ? possibleTops(files, posix.join(directory, only)) : [])];
}

/** The layouts of AWS's PyTorch and TensorFlow containers. A config.pbtxt rules them out. */
function readContainerLayout(files: ModelFiles, tops: readonly string[], program?: string): Layout | undefined {
  const foldersAt = (top: string) => [top, ...subfolders(files, top).map((name) => posix.join(top, name))];
  const holding = (top: string, file: string) => foldersAt(top).filter((folder) => files.has(posix.join(folder, file)));
  if (tops.some((top) => holding(top, CONFIG_FILE).length > 0)) return undefined;

  for (const top of tops) {
    const [first, ...others] = holding(top, TORCHSERVE_MANIFEST);
    if (first === top || (first !== undefined && others.length === 0))
      return { top: first, models: [describeTorchserve(files, first, first)] };
    if (first !== undefined)
      return { top, models: [first, ...others].map((each) => describeTorchserve(files, top, each)) };

    const savedModels = findSavedModels(files, top);
    const isTensorflow =
      savedModels.length > 0 && !savedModels.some(({ directory }) => directory.endsWith('.savedmodel'));
    const scripts = findToolkitScripts(files, top, program, isTensorflow);
    const hasOtherModel =
      isTensorflow ||
      files.has(posix.join(top, 'model.onnx')) ||
      isPythonModel(files, top) ||
      modelFolders(files, top).some((name) => hasTritonLayout(files, posix.join(top, name)));
    if (scripts.length > 0 || (findTorchFiles(files, top).length > 0 && !hasOtherModel))
      return { top, models: [describeToolkit(files, top, scripts, program)] };
    // A SavedModel is found at any depth, so the top is where the code is, or else the root.
    const codeTop = tops.find((each) => ['code', 'inference.py'].some((name) => files.has(posix.join(each, name))));
    if (isTensorflow && top === (codeTop ?? ''))
      return { top, models: describeTensorflowServing(files, top, savedModels) };
  }
  return undefined;
}

function readTritonLayout(files: ModelFiles): Layout {
  const top = skipWrapperFolders(files, '');
  const found = modelFolders(files, top);
  // A loose model file in a subfolder, such as a checkpoint, does not displace the model at the top.
  const isRepository = found.some((name) => hasTritonLayout(files, posix.join(top, name)));
  // Nor is a folder of scripts beside the models a model for holding a model.py.
  const isScripts = (folder: string) =>
    !hasTritonLayout(files, folder) &&
    files.has(posix.join(folder, 'model.py')) &&
    !files.has(posix.join(folder, 'model.onnx')) &&
    !isPythonModel(files, folder);
  const names = found.filter((name) => !(isRepository && isScripts(posix.join(top, name))));
  if (files.has(posix.join(top, CONFIG_FILE)) || (!isRepository && isModel(files, top))) {
    return { top, models: [describeModel(files, { directory: top, top, siblings: [] })] };
  }
  if (names.length === 0) {
    failWith(
      'ARCHIVE_LAYOUT',
      { file: top },
      `found no model: the top level holds ${files.children(top).length > 0 ? quoteAll(files.children(top)) : 'nothing'}`,
      `give it a model.onnx, 1/saved_model.pb, code/inference.py or .mar file, or folders such as NAME/${CONFIG_FILE} and NAME/1/model.py`,
    );
  }
  const models = names.map((name) =>
    describeModel(files, { name, directory: posix.join(top, name), top, siblings: names }),
  );
  return { top, models };
}

function hasTritonLayout(files: ModelFiles, directory: string): boolean {
  return files.has(posix.join(directory, CONFIG_FILE)) || versionFolders(files, directory).length > 0;
}

function isPythonModel(files: ModelFiles, directory: string): boolean {
  const script = posix.join(directory, 'model.py');
  return files.has(script) && definesAny(files, script, ['TritonPythonModel']);
}

function isModel(files: ModelFiles, directory: string): boolean {
  const holdsModelFile = (folder: string) =>
    backendOfFiles((name) => files.has(posix.join(folder, name))) !== undefined;
  return (
    files.has(posix.join(directory, CONFIG_FILE)) ||
    holdsModelFile(directory) ||
    versionFolders(files, directory).some((version) => holdsModelFile(version.directory))
  );
}

function subfolders(files: ModelFiles, directory: string): string[] {
  return files
    .children(directory)
    .filter((name) => !name.startsWith('.') && files.isDirectory(posix.join(directory, name)));
}

/** A folder with a number for a name is a version, unless it has a config of its own. */
function modelFolders(files: ModelFiles, directory: string): string[] {
  return subfolders(files, directory).filter((name) => {
    const path = posix.join(directory, name);
    return /^\d+$/.test(name)
      ? files.has(posix.join(path, CONFIG_FILE))
      : !/^model\.(onnx|savedmodel)$/.test(name) && isModel(files, path);
  });
}

/** `tar czf model.tar.gz repository` wraps everything in one folder. */
function skipWrapperFolders(files: ModelFiles, directory: string): string {
  if (isModel(files, directory) || modelFolders(files, directory).length > 0) return directory;
  // Folders of scripts or docs may lie beside it.
  const [only, ...others] = subfolders(files, directory)
    .map((name) => skipWrapperFolders(files, posix.join(directory, name)))
    .filter((inner) => modelFolders(files, inner).length > 0);
  return only !== undefined && others.length === 0 ? only : directory;
}
