import { openModel } from '../../core/archive/unpack';
import { ServingError } from '../../core/base/errors';
import { type Finding, type FindingCode, FindingError, isError } from '../../core/base/findings';
import { readSetting } from '../../core/settings/settings';
import { type Deployment, preflight } from '../../toolchain/preflight/preflight';
import { type ReadArchive, type ReadOptions, readArchive } from '../../toolchain/preflight/read-archive';
import { listFindings } from '../../toolchain/preflight/report';

interface ArchiveCheckOptions extends ReadOptions, Pick<Deployment, 'requirements' | 'frameworkVersions' | 'gpu'> {
  /** The finding codes that are only warnings for this command. */
  readonly onlyWarnsOf?: readonly FindingCode[];
}

/** Reads a folder or an archive. An archive's unpacked files exist only until `work` finishes. */
export async function withArchive<T>(
  path: string,
  options: ReadOptions,
  work: (archive: ReadArchive) => Promise<T>,
): Promise<T> {
  const opened = await openModel(path);
  try {
    return await work(readArchive(opened, { program: readSetting('program', process.env), ...options }));
  } finally {
    await opened.close();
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
    const deployment = {
      requirements: options.requirements,
      frameworkVersions: options.frameworkVersions,
      gpu: options.gpu,
      isEntryUnknown: true,
      variables: process.env,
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
