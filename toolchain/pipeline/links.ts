// A pipeline's archive is a folder of links to the user's files, so that no weights are copied before packing.

import { existsSync, mkdirSync, mkdtempSync, symlinkSync } from 'node:fs';
import { dirname, isAbsolute, join, posix } from 'node:path';
import { type Finding, FindingError, failWith } from '../../core/base/findings';
import { quote } from '../../core/base/text';
import { isInside, ModelFiles } from '../../core/files/model-files';

/** The user's files and folders, by their paths in a folder of ours. */
export type Links = Readonly<Record<string, string>>;

export function writeLinks(links: Links, folder: string): void {
  for (const [path, source] of Object.entries(links)) {
    const link = join(folder, path);
    if (!existsSync(source) || !isInside(folder, link))
      failWith(
        'FILE_MISSING',
        { file: source },
        `the pipeline needs ${quote(posix.basename(path))}, which is not there`,
        'put it beside the model',
      );
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(source, link);
  }
}

/** Gives a finding the user's own path for its file. It returns undefined for a file that is not the user's. */
export function atSource(found: Finding, links: Links): Finding | undefined {
  const { file = '' } = found;
  if (isAbsolute(file)) return found;
  const [path, source] = Object.entries(links).find(([each]) => each === '' || `${file}/`.startsWith(`${each}/`)) ?? [];
  return source === undefined ? undefined : { ...found, file: join(source, file.slice(path?.length)) };
}

/** Runs `work`, and changes each finding that it throws. */
export async function relocating<T>(locate: (found: Finding) => Finding, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof FindingError)) throw error;
    const [first, ...others] = error.findings.map(locate) as [Finding];
    throw new FindingError(first, ...others);
  }
}

/** Lets the checks of an archive read a few files alone, whatever else lies beside them. */
export function inFolderOfLinks<T>(
  links: Links,
  scratch: string,
  work: (files: ModelFiles) => T | Promise<T>,
): Promise<T> {
  const folder = mkdtempSync(join(scratch, 'step-'));
  writeLinks(links, folder);
  return relocating(
    (found) => atSource(found, links) ?? found,
    () => work(new ModelFiles(folder)),
  );
}
