import { type ReadArchive, type ReadOptions, readArchive } from '../core/archive/read';
import { type Deployment, preflight } from '../core/checks/preflight';
import { listFindings } from '../core/checks/report';
import { ServingError } from '../core/errors';
import { type Finding, FindingError, isError } from '../core/findings';
import { openModel } from '../core/packing/unpack';
import { readSetting } from '../core/settings';

/** Reads a folder or archive, whose files are there for as long as `work` takes. */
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

/** Does the same for an archive that has no errors, whichever of its models will answer. Its warnings are shown. */
export async function withSoundArchive<T>(
  path: string,
  options: ReadOptions & Pick<Deployment, 'requirements'>,
  work: (archive: ReadArchive) => Promise<T>,
): Promise<T> {
  const refuse = (findings: readonly Finding[]): never => {
    throw new ServingError('USAGE', `${path} has ${listFindings(findings)}`);
  };
  return withArchive(path, options, (archive) => {
    const deployment = {
      requirements: options.requirements,
      isEntryUnknown: true,
      variables: process.env,
      howToChoose: '',
    };
    const findings = preflight(archive.description, deployment).findings.filter(({ severity }) => severity !== 'info');
    if (findings.some(isError)) refuse(findings);
    if (findings.length > 0) console.error(`${path} has ${listFindings(findings)}`);
    return work(archive);
  }).catch((error: unknown) => (error instanceof FindingError ? refuse(error.findings) : Promise.reject(error)));
}
