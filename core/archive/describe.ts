import { posix } from 'node:path';
import { inspectModels } from '../checks/inspect';
import { MANIFEST_FILE, readManifest } from '../files/manifest';
import type { ModelFiles } from '../files/model-files';
import { formatOf, HANDLER_FORMATS } from '../formats/registry';
import type { ArchiveDescription, ArchiveLayout, ModelDescription } from '../model/description';
import { needsOfPackages } from '../python/needs';
import { CONFIG_FILE } from '../triton/describe-model';
import { holdsTensorModel, readTritonLayout } from '../triton/layout';

export interface DescribeOptions {
  /** The value of SAGEMAKER_PROGRAM, which names the inference script. */
  readonly program?: string;
}

/** Reads a model folder of any supported layout into the one description that everything else works from. */
export function describeArchive(files: ModelFiles, { program }: DescribeOptions = {}): ArchiveDescription {
  const { top, models } = readHandlerLayout(files, program) ?? readTritonLayout(files);
  const manifest = [MANIFEST_FILE, posix.join(top, MANIFEST_FILE)].find((path) => files.has(path));
  const { defaultModel } = manifest ? readManifest(files, manifest) : {};
  return { ...inspectModels(files, top, models), defaultModel };
}

/** The root, and each folder that is alone in the one before: `tar czf model.tar.gz folder` wraps everything in one. */
function possibleTops(files: ModelFiles, directory: string): string[] {
  const [only, ...others] = files.subfolders(directory);
  const isVersion = (name: string) =>
    /^\d+$/.test(name) &&
    (!files.isDirectory(posix.join(directory, name, 'code')) ||
      HANDLER_FORMATS.some(({ holdsVersions }) => holdsVersions?.(files, directory)));
  const wraps = only && others.length === 0 && only !== 'code' && !isVersion(only);
  return [directory, ...(wraps ? possibleTops(files, posix.join(directory, only)) : [])];
}

/** Asks each format of AWS's framework containers in turn. A config.pbtxt rules them all out. */
function readHandlerLayout(files: ModelFiles, program?: string): ArchiveLayout | undefined {
  const tops = possibleTops(files, '');
  if (tops.some((top) => files.foldersHolding(top, CONFIG_FILE).length > 0)) return undefined;
  for (const top of tops) {
    const candidate = { files, top, tops, program, holdsTensorModel: holdsTensorModel(files, top) };
    for (const { recognise } of HANDLER_FORMATS) {
      const layout = recognise(candidate);
      if (layout) return { ...layout, models: layout.models.map(withAdapterPackages) };
    }
  }
  return undefined;
}

function withAdapterPackages(model: ModelDescription): ModelDescription {
  const { adapter } = formatOf(model);
  if (!model.python || adapter.runsIn !== 'python') return model;
  return {
    ...model,
    python: needsOfPackages([...adapter.packages, ...model.python.packages], model.python.requirements),
  };
}
