import { posix } from 'node:path';
import { backendOfFiles, CONFIG_BACKENDS, declaredBackend, type RuntimePackage, traitsOf } from '../backends';
import { configFrom } from '../config/parse';
import { NO_SOURCE, readConfig, reporterFor } from '../config/source';
import { backendFindings, supportFindings } from '../config/support';
import { type ModelConfig, parametersOf, stepsOf } from '../config/types';
import { type Finding, FindingError, failWith, finding, findingsOf, throwIfAny } from '../findings';
import { readNeeds } from '../python/needs';
import { quote, quoteAll } from '../text';
import { readModelCode } from './code';
import type { ModelDescription, ModelVersion } from './description';
import type { ModelFiles } from './files';

export const CONFIG_FILE = 'config.pbtxt';

/** The name of a lone model whose config gives none. Its folder cannot lend one: that differs from place to place. */
const UNNAMED = 'model';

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
  const read = files.has(configFile)
    ? readConfig(files.readText(configFile), configFile)
    : { config: configFrom({}), source: NO_SOURCE, findings: [] };
  const name = location.name ?? (read.config?.name || UNNAMED);
  const config = { ...(read.config ?? configFrom({})), name };
  const findings = [...read.findings];
  const calls = [...new Set(stepsOf(config).map((step) => step.model_name))];
  let known: ModelDescription = {
    name,
    directory,
    backend: '',
    config,
    source: read.source,
    versions: [],
    calls,
    packages: [],
    findings,
  };
  if (!read.config) return known;

  try {
    findings.push(...nameFindings(read.config, known, location));
    const folders = servedVersions(known, versionFolders(files, directory), findings);
    if (!files.has(configFile)) {
      findings.push(...misplacedConfigs(files, configFile, [directory, ...folders.map((each) => each.directory)]));
      checkOneCandidate(files, directory, folders);
    }
    known = { ...known, backend: backendOf(files, known, folders) };
    findings.push(...supportFindings(config, known.backend, known.source));
    known = { ...known, versions: folders.map((folder) => describeVersion(files, known, folder, findings)) };
    return { ...known, ...needsOf(files, known, location) };
  } catch (error) {
    findings.push(...findingsOf(error));
    return known;
  }
}

/** Triton refuses this. Among other models it also leaves in doubt which name callers and steps mean. */
function nameFindings(
  written: ModelConfig,
  { name, source }: ModelDescription,
  { siblings }: ModelLocation,
): Finding[] {
  if (!written.name || written.name === name) return [];
  const cause = `name ${quote(written.name)} has no effect: a model has the name of its folder, which is ${quote(name)}`;
  return [
    reporterFor(source)(
      'NAME_MISMATCH',
      'name',
      cause,
      'make the two agree, or remove name',
      siblings.length > 1 ? 'error' : 'warning',
    ),
  ];
}

/** Such as one in the version folder, or one to whose name Notepad added .txt. */
function misplacedConfigs(files: ModelFiles, configFile: string, folders: readonly string[]): Finding[] {
  const paths = [...new Set(folders)].flatMap((folder) =>
    files
      .children(folder)
      .flatMap((name) => (/^config\.pb?t?xt?(\.txt)?$/i.test(name) ? posix.join(folder, name) : [])),
  );
  return paths.map((file) =>
    finding(
      'CONFIG_MISPLACED',
      { file },
      'this is not read, so the model has no config',
      `move it to ${quote(configFile)}`,
    ),
  );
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

function servedVersions(
  { config, directory, source }: ModelDescription,
  found: VersionFolder[],
  findings: Finding[],
): VersionFolder[] {
  // Git and zip drop an ensemble's empty `1/`, and a lone model often has none.
  const folders = found.length > 0 ? found : [{ version: 1, directory }];
  const { latest, all, specific } = config.version_policy ?? {};
  if (all) return folders;
  if (!specific) return folders.slice(-(latest?.num_versions || 1));

  const served = folders.filter((folder) => specific.versions.includes(folder.version));
  const absent = specific.versions.filter((wanted) => !served.some(({ version }) => version === wanted));
  const report = (code: 'CONFIG_INVALID' | 'CONFIG_NO_EFFECT', cause: string) =>
    reporterFor(source)(
      code,
      'version_policy',
      `version_policy asks for ${absent.join(', ') || 'no version'}, ${cause}`,
      'make the two agree',
    );
  if (served.length === 0)
    throw new FindingError(
      report('CONFIG_INVALID', `but its folder has ${folders.map(({ version }) => version).join(', ')}`),
    );
  if (absent.length > 0) findings.push(report('CONFIG_NO_EFFECT', 'for which there is no folder'));
  return served;
}

/** With no config to mark it as Triton's layout, a numbered folder beside a model file may only be a dated copy. */
function checkOneCandidate(files: ModelFiles, directory: string, folders: readonly VersionFolder[]): void {
  const [loose, numbered] = [directory, folders.at(-1)?.directory ?? directory].map((folder) =>
    posix.join(folder, 'model.onnx'),
  );
  if (loose && numbered && loose !== numbered && files.has(loose) && files.has(numbered))
    failWith(
      'ARCHIVE_LAYOUT',
      { file: loose },
      `both ${quote(loose)} and ${quote(numbered)} could be the model`,
      'keep one',
    );
}

function backendOf(files: ModelFiles, { config, source }: ModelDescription, folders: readonly VersionFolder[]): string {
  const directory = folders.at(-1)?.directory ?? '';
  const chosenFile = config.default_model_filename;
  const exists = (name: string) =>
    chosenFile
      ? posix.extname(chosenFile) === posix.extname(name) && name !== 'saved_model.pb'
      : files.has(posix.join(directory, name));
  const backend = declaredBackend(config) ?? backendOfFiles(exists);
  if (backend === undefined) {
    const cause = `cannot tell the backend of model ${quote(config.name)} from its files (${quoteAll(files.children(directory))})`;
    failWith('ARCHIVE_LAYOUT', { file: source.file ?? directory }, cause, `set backend in its ${CONFIG_FILE}`);
  }
  if (!CONFIG_BACKENDS.includes(backend)) throwIfAny(backendFindings(config, backend, source));
  return backend;
}

function describeVersion(
  files: ModelFiles,
  model: ModelDescription,
  folder: VersionFolder,
  findings: Finding[],
): ModelVersion {
  const { backend, config } = model;
  const sizeBytes = files.sizeOf(folder.directory);
  const defaults = config.platform === 'tensorflow_graphdef' ? ['model.graphdef'] : traitsOf(backend).files;
  if (defaults.length === 0) return { ...folder, sizeBytes };

  const paths = (config.default_model_filename ? [config.default_model_filename] : defaults).map((name) =>
    posix.join(folder.directory, name),
  );
  // A SavedModel is a folder that holds the graph and its weights, and so is a large ONNX model.
  const graph = backend === 'tensorflow' ? 'saved_model.pb' : 'model.onnx';
  const file = paths
    .map((path) => (files.isDirectory(path) ? posix.join(path, graph) : path))
    .find((path) => files.has(path));
  if (file === undefined) {
    const cause = `model ${quote(model.name)} needs the file ${quote(paths[0] ?? '')}, but that folder holds ${quoteAll(files.children(folder.directory))}`;
    const fix = files.children(folder.directory).some((name) => /^v\d+$/i.test(name))
      ? 'name a version folder by its number alone'
      : `add or rename the file, or ${config.default_model_filename ? 'correct' : 'set'} default_model_filename`;
    findings.push(finding('FILE_MISSING', { file: paths[0] }, cause, fix));
    return { ...folder, sizeBytes };
  }
  const weights = posix.basename(file) === 'saved_model.pb' ? [file, posix.join(file, '../variables')] : [file];
  const weightBytes = traitsOf(backend).isEngine
    ? weights.reduce((sum, path) => sum + files.sizeOf(path), 0)
    : undefined;
  return { ...folder, file, sizeBytes, weightBytes };
}

function needsOf(
  files: ModelFiles,
  model: ModelDescription,
  { top, siblings }: ModelLocation,
): Pick<ModelDescription, 'calls' | 'code' | 'packages' | 'python'> {
  const { backend, directory, versions, config } = model;
  const traits = traitsOf(backend);
  const packages: RuntimePackage[] = [...(traits.packages ?? [])];
  const served = versions.map((version) => version.directory);
  const hasOwnEnvironment = backend === 'python' && parametersOf(config).EXECUTION_ENV_PATH;
  const python =
    traits.python && !hasOwnEnvironment ? readNeeds(files, top, [directory, ...served], traits.python) : undefined;
  if (backend !== 'python' && backend !== 'javascript') return { calls: model.calls, packages, python };

  const retired = versionFolders(files, directory).flatMap((folder) =>
    served.includes(folder.directory) ? [] : folder.directory,
  );
  const code = readModelCode(
    files,
    backend,
    directory,
    versions.flatMap(({ file }) => file ?? []),
    retired,
  );
  // A computed target usually comes from a string nearby, or from a parameter in the config.
  const named = [
    ...code.mayCall,
    ...(code.hasComputedTarget ? [...code.strings, ...Object.values(parametersOf(config))] : []),
  ];
  if (backend === 'javascript')
    packages.push(
      ...(['onnxruntime-node', 'sharp', 'tokenizers'] as const).filter((name) => code.strings.includes(name)),
    );
  return {
    calls: siblings.filter((name) => name !== model.name && named.includes(name)),
    code: code.facts,
    packages,
    python,
  };
}
