import { posix } from 'node:path';
import { FindingError, finding, isError } from '../base/findings';
import { MOUNTED_PATH } from '../base/platform';
import { inspectModels } from '../checks/inspect';
import { MANIFEST_FILE, type Manifest, readManifest } from '../files/manifest';
import { ModelFiles } from '../files/model-files';
import { handlerStep } from '../formats/handler-step';
import { HANDLER_FOLDER, handlerNameOf } from '../formats/handler-step/settings';
import { describeHookless } from '../formats/pytorch-toolkit/layout';
import { type FormatSettings, formatOf, HANDLER_FORMATS } from '../formats/registry';
import { findUnserved } from '../formats/unserved';
import type { ArchiveDescription, ArchiveLayout, ModelDescription } from '../model/description';
import { withFindings } from '../model/inspect-versions';
import type { Choices } from '../python/framework-version';
import { LOCK_FILE } from '../python/lock';
import { withPackages } from '../python/needs';
import type { Settings } from '../settings/settings';
import { CONFIG_FILE } from '../triton/describe-model';
import { holdsTensorModel, readTritonLayout } from '../triton/layout';
import { isWithoutHooks, needsNoCode, withoutHooksFinding } from './code-use';

/** The settings that decide how an archive is read. */
export interface DescribeOptions
  extends Choices,
    Partial<FormatSettings & Pick<Settings, 'codeLocation' | 'multiModel' | 'program'>> {
  /** The absolute path of a folder of code that is kept apart from the archive. */
  readonly codeFolder?: string;
  /** Set where only that code can be read, because the archive is in a bucket. */
  readonly isArchiveUnseen?: boolean;
  /** Set where one of AWS's containers serves it, which may have a variant for what the bundled runtime lacks. */
  readonly isForAwsContainer?: boolean;
  /** Reads the archive as if it had no lock, in order to write a new one. */
  readonly ignoresLock?: boolean;
  /** What packing is about to write into the archive's manifest. */
  readonly manifest?: Manifest;
}

/** Picks the settings that a description depends on, so that a change to any other does not have it made again. */
export function describeOptionsOf(settings: Settings): DescribeOptions {
  const { program, codeLocation, multiModel, compatibleWith, requirements, frameworkVersions } = settings;
  const ofFormats = Object.entries(settings).filter(([name]) =>
    HANDLER_FORMATS.some((format) => format.layoutSettings?.includes(name)),
  );
  return {
    ...Object.fromEntries(ofFormats),
    program,
    codeLocation,
    multiModel,
    compatibleWith,
    requirements,
    frameworkVersions,
  };
}

/** Lists a model folder, together with the code that is kept apart, if that serves it. */
export function listArchive(root: string, { codeFolder, multiModel, ignoresLock }: DescribeOptions): ModelFiles {
  const hidden = ignoresLock ? LOCK_FILE : undefined;
  if (!codeFolder) return new ModelFiles(root, undefined, hidden);
  const code = new ModelFiles(codeFolder);
  const own = multiModel || isWithoutHooks(code) ? new ModelFiles(root, undefined, hidden) : undefined;
  const isServedAlone = own && needsNoCode(own, possibleTops(own, ''), code);
  return isServedAlone ? own : new ModelFiles(root, codeFolder, hidden);
}

/** Reads a model folder of any supported layout into the one description that everything else works from. */
export function describeArchive(files: ModelFiles, options: DescribeOptions = {}): ArchiveDescription {
  const tops = possibleTops(files, '');
  const unserved = options.isForAwsContainer || hasConfig(files, tops) ? undefined : findUnserved(files, tops);
  if (!unserved) return describeServed(files, tops, options);
  // Another server's folder may also hold a script, or a model that is served here whatever lies beside it.
  try {
    const archive = describeServed(files, tops, options);
    const isServed = (model: ModelDescription) =>
      !model.findings.some(isError) && (!formatOf(model).runsCode || Boolean(model.code?.sources.length));
    if (!unserved.isDecisive && archive.models.every(isServed)) return archive;
  } catch (error) {
    if (!(error instanceof FindingError)) throw error;
  }
  throw new FindingError(unserved.finding);
}

function describeServed(files: ModelFiles, tops: readonly string[], options: DescribeOptions): ArchiveDescription {
  const manifestIn = (folders: readonly string[]) => {
    const path = folders.map((folder) => posix.join(folder, MANIFEST_FILE)).find((each) => files.has(each));
    return { ...(path && readManifest(files, path)), ...options.manifest };
  };
  const { top, models } =
    readHandlerLayout(files, tops, manifestIn(['']), options) ?? readOtherLayout(files, tops, options);
  const archive = inspectModels(
    files,
    top,
    models.flatMap((model) => withItsHandler(files, model, options)),
    options,
  );
  const isCodeLeftOut = options.codeFolder && !files.codeFolder && !options.multiModel;
  const findings = [...archive.findings, ...(isCodeLeftOut ? [withoutHooksFinding(options.codeFolder)] : [])];
  return { ...archive, findings, defaultModel: manifestIn(['', top]).defaultModel };
}

/** A pipeline's step may stand for an archive of one of AWS's framework containers, which lies in its folder. */
function withItsHandler(files: ModelFiles, step: ModelDescription, options: DescribeOptions): ModelDescription[] {
  if (formatOf(step) !== handlerStep) return [step];
  const [top, name] = [posix.join(step.directory, HANDLER_FOLDER), handlerNameOf(step.name)];
  const manifest = posix.join(top, MANIFEST_FILE);
  const known = files.has(manifest) ? readManifest(files, manifest) : {};
  // The endpoint's variables name no script and no Hub model for any one step.
  const [model] =
    readHandlerLayout(files, [top], known, {
      compatibleWith: options.compatibleWith,
      requirements: options.requirements,
    })?.models ?? [];
  if (!model)
    return [
      withFindings(step, [
        finding('ARCHIVE_LAYOUT', { file: top }, 'this folder holds no model', 'pack the pipeline again'),
      ]),
    ];
  return [
    { ...step, calls: [name] },
    { ...model, name, config: { ...model.config, name } },
  ];
}

/** Reads Triton's layout. Where that finds no model either, a script that has no hook is the likelier mistake. */
function readOtherLayout(files: ModelFiles, tops: readonly string[], options: DescribeOptions): ArchiveLayout {
  try {
    return readTritonLayout(files);
  } catch (error) {
    const program = programOf(files, options);
    const layout = tops.map((top) => describeHookless({ files, top, program, manifest: {} })).find(Boolean);
    if (!layout || !(error instanceof FindingError)) throw error;
    return layout;
  }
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

function hasConfig(files: ModelFiles, tops: readonly string[]): boolean {
  return tops.some((top) => files.foldersHolding(top, CONFIG_FILE).length > 0);
}

/** Asks each format of AWS's framework containers in turn. A config.pbtxt rules them all out. */
function readHandlerLayout(
  files: ModelFiles,
  tops: readonly string[],
  manifest: Manifest,
  options: DescribeOptions,
): ArchiveLayout | undefined {
  if (hasConfig(files, tops)) return undefined;
  const { compatibleWith, requirements, isArchiveUnseen = false, multiModel: isOneOfMany = false } = options;
  const program = programOf(files, options);
  const common = {
    files,
    tops,
    manifest,
    program,
    compatibleWith,
    requirements,
    isArchiveUnseen,
    isOneOfMany,
    settings: options,
  };
  for (const top of tops) {
    const candidate = { ...common, top, holdsTensorModel: holdsTensorModel(files, top) };
    for (const { recognise } of HANDLER_FORMATS) {
      const layout = recognise(candidate);
      if (layout) return { ...layout, models: layout.models.map(withAdapterPackages) };
    }
  }
  return undefined;
}

/** The script's name, after its folder where the variables place the code in an unusual folder of the archive. */
function programOf(files: ModelFiles, { program, codeLocation = '' }: DescribeOptions): string | undefined {
  const folder = MOUNTED_PATH.test(codeLocation) ? codeLocation.replace(MOUNTED_PATH, '').replace(/\/$/, '') : '';
  const isUnusual = !['', 'code'].includes(folder) && files.isDirectory(folder) && !MOUNTED_PATH.test(program ?? '');
  return isUnusual ? posix.join(folder, program ?? 'inference.py') : program;
}

function withAdapterPackages(model: ModelDescription): ModelDescription {
  const { adapter } = formatOf(model);
  if (!model.python || adapter.runsIn !== 'python') return model;
  return { ...model, python: withPackages(model.python, adapter.packages) };
}
