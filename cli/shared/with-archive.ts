import { codeLocationOf, isLeftOver, openCode } from '../../core/archive/code-location';
import { describeOptionsOf } from '../../core/archive/describe';
import type { OpenedModel } from '../../core/archive/unpack';
import { ServingError } from '../../core/base/errors';
import { type Finding, type FindingCode, FindingError, finding, isError } from '../../core/base/findings';
import type { Environment } from '../../core/base/setting';
import { readSettings } from '../../core/settings/settings';
import { openWithProgress } from '../../toolchain/packing/progress';
import { type Deployment, preflight } from '../../toolchain/preflight/preflight';
import { type ReadArchive, type ReadOptions, readArchive } from '../../toolchain/preflight/read-archive';
import { listFindings } from '../../toolchain/preflight/report';

/** Any option that is given overrides its variable. */
interface ArchiveOptions extends ReadOptions {
  readonly variables: Environment;
}

interface ArchiveCheckOptions extends ArchiveOptions, Pick<Deployment, 'gpu'> {
  /** The finding codes that are only warnings for this command. */
  readonly onlyWarnsOf?: readonly FindingCode[];
}

/** Reads a folder or an archive, with the code that is kept apart. Unpacked files exist only until `work` finishes. */
export async function withArchive<T>(
  path: string,
  options: ArchiveOptions,
  work: (archive: ReadArchive) => Promise<T>,
): Promise<T> {
  const settings = readSettings(options.variables);
  const location = codeLocationOf(settings);
  const opened = await openWithProgress(path);
  let code: OpenedModel | undefined;
  try {
    code = typeof location === 'string' && !isLeftOver(location) ? await openCode(location) : undefined;
    const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
    const reading = {
      ...describeOptionsOf(settings),
      pythonVersion: settings.pythonVersion,
      resolveAsOf: settings.resolveAsOf,
      ...given,
      codeFolder: code?.directory,
    };
    const cause = `the code ${isLeftOver(location) ? `${location} does not exist` : 'is in a bucket'}, so the archive is read without it`;
    const skipped = finding('CHECK_SKIPPED', {}, cause, 'give a local copy with --code', 'warning');
    const repairs = location && !code ? [...opened.repairs, skipped] : opened.repairs;
    return await work(readArchive({ ...opened, repairs }, reading));
  } finally {
    await Promise.all([opened.close(), code?.close()]);
  }
}

/** Like `withArchive`, but refuses an archive that has errors, whichever its entry model is. Warnings are printed. */
export async function withValidArchive<T>(
  path: string,
  options: ArchiveCheckOptions,
  work: (archive: ReadArchive) => Promise<T>,
): Promise<T> {
  const refuse = (findings: readonly Finding[]): never => {
    throw new ServingError('USAGE', `${path} has ${listFindings(findings)}`);
  };
  return withArchive(path, options, (archive) => {
    const { requirements, frameworkVersions, compatibleWith, gpu, variables } = options;
    const deployment = {
      requirements,
      frameworkVersions,
      compatibleWith,
      gpu,
      variables,
      isEntryUnknown: true,
      howToChoose: '',
    };
    const findings = preflight(archive.description, deployment)
      .findings.filter(({ severity }) => severity !== 'info')
      .map((found): Finding => (options.onlyWarnsOf?.includes(found.code) ? { ...found, severity: 'warning' } : found));
    if (findings.some(isError)) refuse(findings);
    if (findings.length > 0) console.error(`${path} has ${listFindings(findings)}`);
    return work(archive);
  }).catch((error: unknown) => (error instanceof FindingError ? refuse(error.findings) : Promise.reject(error)));
}
