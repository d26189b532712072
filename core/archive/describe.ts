import { posix } from 'node:path';
import { backendOfFiles } from '../backends';
import { ServingError } from '../errors';
import { quoteAll } from '../text';
import { CONFIG_FILE, describeModel, versionFolders } from './describe-model';
import type { ArchiveDescription } from './description';
import type { ModelFiles } from './files';
import { MANIFEST_FILE, readManifest } from './manifest';

/** Reads a model folder of any supported layout into the one description that everything else works from. */
export function describeArchive(files: ModelFiles): ArchiveDescription {
  const top = skipWrapperFolders(files, '');
  const manifest = [MANIFEST_FILE, posix.join(top, MANIFEST_FILE)].find((path) => files.has(path));
  const { defaultModel } = manifest ? readManifest(files, manifest) : {};

  const names = modelFolders(files, top);
  // A loose model file in a subfolder, such as a checkpoint, does not displace the model at the top.
  const isRepository = names.some((name) => hasTritonLayout(files, posix.join(top, name)));
  if (files.has(posix.join(top, CONFIG_FILE)) || (!isRepository && isModel(files, top))) {
    return { models: [describeModel(files, { directory: top, top, siblings: [] })], defaultModel };
  }
  if (names.length === 0) {
    throw new ServingError(
      'ARCHIVE_LAYOUT',
      `found no model; expected a file named model.onnx, or folders such as NAME/${CONFIG_FILE} and NAME/1/model.py, ` +
        `but the top level holds ${files.children(top).length > 0 ? quoteAll(files.children(top)) : 'nothing'}`,
    );
  }
  const models = names.map((name) =>
    describeModel(files, { name, directory: posix.join(top, name), top, siblings: names }),
  );
  return { models, defaultModel };
}

function hasTritonLayout(files: ModelFiles, directory: string): boolean {
  return files.has(posix.join(directory, CONFIG_FILE)) || versionFolders(files, directory).length > 0;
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
      : name !== 'model.onnx' && isModel(files, path);
  });
}

/** `tar czf model.tar.gz repository` wraps everything in one folder. */
function skipWrapperFolders(files: ModelFiles, directory: string): string {
  const [only, ...others] = subfolders(files, directory);
  const wraps =
    only && others.length === 0 && !isModel(files, directory) && modelFolders(files, directory).length === 0;
  if (!wraps) return directory;
  const inner = skipWrapperFolders(files, posix.join(directory, only));
  return modelFolders(files, inner).length > 0 ? inner : directory;
}
