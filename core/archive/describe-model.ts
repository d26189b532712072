import { posix } from 'node:path';
import { backendOfFiles, CONFIG_BACKENDS, declaredBackend, type RuntimePackage, traitsOf } from '../backends';
import { configFrom, parseConfig } from '../config/parse';
import { supportFor } from '../config/support';
import { type ModelConfig, parametersOf, stepsOf } from '../config/types';
import { ServingError } from '../errors';
import { readNeeds } from '../python/needs';
import { quote, quoteAll, suggest } from '../text';
import type { ModelDescription, ModelVersion } from './description';
import type { ModelFiles } from './files';
import { type CodeScan, scanCode } from './scan';

export const CONFIG_FILE = 'config.pbtxt';

/** The name of a lone model whose config gives none. Its folder cannot lend one: that differs from place to place. */
const UNNAMED = 'model';

const SOURCE_FILES = { python: /\.py$/, javascript: /\.[cm]?[jt]s$/ };
const VENDORED = /(^|\/)(node_modules|site-packages|lib\/python3[\d.]*)\//;
const MAX_SOURCE_BYTES = 2n ** 20n;

export interface ModelLocation {
  /** Absent where the archive is the model itself. */
  readonly name?: string;
  readonly directory: string;
  /** The folder that holds the archive's models. */
  readonly top: string;
  readonly siblings: readonly string[];
}

interface VersionFolder {
  readonly version: number;
  readonly directory: string;
}

/** Describes one model. What is wrong with it goes into the description, so that it does not stop the others. */
export function describeModel(files: ModelFiles, location: ModelLocation): ModelDescription {
  const { directory } = location;
  const configFile = posix.join(directory, CONFIG_FILE);
  let known: ModelDescription = {
    name: location.name ?? UNNAMED,
    directory,
    backend: '',
    config: configFrom({}),
    versions: [],
    calls: [],
    packages: [],
    notices: [],
  };
  try {
    const written = files.has(configFile) ? parseConfig(files.readText(configFile), configFile) : known.config;
    const name = location.name ?? (written.name || UNNAMED);
    const config = { ...written, name };
    known = { ...known, name, config, calls: [...new Set(stepsOf(config).map((step) => step.model_name))] };
    const folders = servedVersions(config, versionFolders(files, directory), directory);
    if (!files.has(configFile)) checkOneCandidate(files, directory, folders);
    const backend = backendOf(files, config, folders);
    known = { ...known, backend, versions: folders.map((folder) => describeVersion(files, known, backend, folder)) };
    const { refusals, notices } = supportFor(config, backend);
    if (refusals.length > 0) throw new ServingError('CONFIG_UNSUPPORTED', `${configFile}: ${refusals.join('. ')}`);
    return { ...known, ...needsOf(files, known, location), notices: [...notices, ...layoutNotices(written, known)] };
  } catch (error) {
    if (!(error instanceof ServingError)) throw error;
    return { ...known, problem: error.toData() };
  }
}

function* layoutNotices(written: ModelConfig, { name, versions }: ModelDescription): Generator<string> {
  if (written.name && written.name !== name)
    yield `name ${quote(written.name)} has no effect: a model has the name of its folder`;
  const absent = written.version_policy?.specific?.versions.filter(
    (wanted) => !versions.some(({ version }) => version === wanted),
  );
  if (absent?.length) yield `version_policy asks for ${absent.join(', ')}, for which there is no folder`;
}

/** A model's numbered folders, oldest first. Triton skips names like `001`, so they count only if there are no others. */
export function versionFolders(files: ModelFiles, directory: string): VersionFolder[] {
  const numbered = files
    .children(directory)
    .filter((name) => /^\d+$/.test(name) && files.isDirectory(posix.join(directory, name)));
  const plain = numbered.filter((name) => !/^0\d/.test(name));
  return (plain.length > 0 ? plain : numbered)
    .map((name) => ({ version: Number(name), directory: posix.join(directory, name) }))
    .sort((a, b) => a.version - b.version);
}

function servedVersions(config: ModelConfig, found: VersionFolder[], directory: string): VersionFolder[] {
  // Git and zip drop an ensemble's empty `1/`, and a lone model often has none.
  const folders = found.length > 0 ? found : [{ version: 1, directory }];
  const { latest, all, specific } = config.version_policy ?? {};
  if (all) return folders;
  if (!specific) return folders.slice(-(latest?.num_versions || 1));
  const served = folders.filter((folder) => specific.versions.includes(folder.version));
  if (served.length === 0) {
    throw new ServingError(
      'CONFIG_INVALID',
      `the version_policy of model ${quote(config.name)} asks for ${specific.versions.join(', ') || 'no version'}, ` +
        `but its folder has ${folders.map((folder) => folder.version).join(', ')}`,
    );
  }
  return served;
}

/** With no config to mark it as Triton's layout, a numbered folder beside a model file may only be a dated copy. */
function checkOneCandidate(files: ModelFiles, directory: string, folders: readonly VersionFolder[]): void {
  const [loose, numbered] = [directory, folders.at(-1)?.directory ?? directory].map((folder) =>
    posix.join(folder, 'model.onnx'),
  );
  if (loose && numbered && loose !== numbered && files.has(loose) && files.has(numbered)) {
    throw new ServingError(
      'ARCHIVE_LAYOUT',
      `both ${quote(loose)} and ${quote(numbered)} could be the model; keep one`,
    );
  }
}

function backendOf(files: ModelFiles, config: ModelConfig, folders: readonly VersionFolder[]): string {
  const directory = folders.at(-1)?.directory ?? '';
  const chosenFile = config.default_model_filename;
  const exists = (name: string) =>
    chosenFile
      ? posix.extname(chosenFile) === posix.extname(name) && name !== 'saved_model.pb'
      : files.has(posix.join(directory, name));
  const backend = declaredBackend(config) ?? backendOfFiles(exists);
  if (backend === undefined) {
    throw new ServingError(
      'ARCHIVE_LAYOUT',
      `cannot tell the backend of model ${quote(config.name)} from its files (${quoteAll(files.children(directory))}); ` +
        `set backend in its ${CONFIG_FILE}`,
    );
  }
  if (!CONFIG_BACKENDS.includes(backend)) {
    throw new ServingError(
      'CONFIG_UNSUPPORTED',
      `model ${quote(config.name)} needs the ${quote(backend)} backend, which this runtime does not have; ` +
        suggest(backend, CONFIG_BACKENDS),
    );
  }
  return backend;
}

function describeVersion(
  files: ModelFiles,
  model: ModelDescription,
  backend: string,
  folder: VersionFolder,
): ModelVersion {
  const sizeBytes = files.sizeOf(folder.directory);
  const defaults = model.config.platform === 'tensorflow_graphdef' ? ['model.graphdef'] : traitsOf(backend).files;
  if (defaults.length === 0) return { ...folder, sizeBytes };

  const names = model.config.default_model_filename ? [model.config.default_model_filename] : defaults;
  const paths = names.map((name) => posix.join(folder.directory, name));
  // A SavedModel is a folder that holds the graph and its weights, and so is a large ONNX model.
  const graph = backend === 'tensorflow' ? 'saved_model.pb' : 'model.onnx';
  const file = paths
    .map((path) => (files.isDirectory(path) ? posix.join(path, graph) : path))
    .find((path) => files.has(path));
  if (file === undefined) {
    throw new ServingError(
      'ARCHIVE_LAYOUT',
      `model ${quote(model.name)} needs the file ${quote(paths[0] ?? '')}, but that folder holds ` +
        `${quoteAll(files.children(folder.directory))}; rename the file, or set default_model_filename`,
    );
  }
  return { ...folder, file, sizeBytes };
}

function needsOf(
  files: ModelFiles,
  model: ModelDescription,
  { top, siblings }: ModelLocation,
): Pick<ModelDescription, 'calls' | 'packages' | 'python'> {
  const traits = traitsOf(model.backend);
  const packages: RuntimePackage[] = [...(traits.packages ?? [])];
  const folders = [model.directory, ...model.versions.map((version) => version.directory)];
  const hasOwnEnvironment = model.backend === 'python' && parametersOf(model.config).EXECUTION_ENV_PATH;
  const python = traits.python && !hasOwnEnvironment ? readNeeds(files, top, folders, traits.python) : undefined;
  if (model.backend !== 'python' && model.backend !== 'javascript') return { calls: model.calls, packages, python };

  const scans = scanSources(files, model, model.backend);
  const strings = scans.flatMap((scan) => scan.strings);
  const named = scans.flatMap((scan) => scan.targets);
  // A computed target usually comes from a string nearby, or from a parameter in the config.
  if (scans.some((scan) => scan.hasComputedTarget))
    named.push(...strings, ...Object.values(parametersOf(model.config)));
  const calls = siblings.filter((name) => name !== model.name && named.includes(name));

  if (model.backend === 'javascript')
    packages.push(...(['onnxruntime-node', 'sharp', 'tokenizers'] as const).filter((name) => strings.includes(name)));
  return { calls, packages, python };
}

function scanSources(files: ModelFiles, model: ModelDescription, language: keyof typeof SOURCE_FILES): CodeScan[] {
  const served = model.versions.map((version) => version.directory);
  const retired = versionFolders(files, model.directory).filter((folder) => !served.includes(folder.directory));
  return files
    .filesUnder(model.directory)
    .filter(
      ({ path, stats }) => SOURCE_FILES[language].test(path) && !VENDORED.test(path) && stats.size < MAX_SOURCE_BYTES,
    )
    .filter(({ path }) => !retired.some((folder) => path.startsWith(`${folder.directory}/`)))
    .map(({ path }) => scanCode(files.readText(path), language));
}
