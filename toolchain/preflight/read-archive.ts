import { type DescribeOptions, describeArchive, listArchive } from '../../core/archive/describe';
import type { OpenedModel } from '../../core/archive/unpack';
import { plural } from '../../core/base/text';
import type { ModelFiles } from '../../core/files/model-files';
import type { ArchiveDescription } from '../../core/model/description';
import type { PythonChoices } from '../../core/python/known-versions';
import { withCodeChecked } from '../code-checks/check-code';
import { withNativeCodeChecked } from './native-code';
import { withSyntaxChecked } from './syntax';

/** From this number of files on, each step takes long enough that silence would look like a hang. */
export const MANY_FILES = 5000;

export interface ReadOptions extends DescribeOptions, PythonChoices {}

export interface ReadArchive {
  readonly files: ModelFiles;
  readonly description: ArchiveDescription;
}

/** Reads an archive before a deployment, with the checks that the runtime skips because it is about to run the code. */
export function readArchive(opened: OpenedModel, options: ReadOptions): ReadArchive {
  const files = listArchive(opened.directory, options);
  const count = files.filesUnder('').length;
  if (count >= MANY_FILES) process.stderr.write(`Checking ${plural(count, 'file')}\n`);
  const compiled = withSyntaxChecked(describeArchive(files, options), files.root, options.pythonVersion);
  const description = withNativeCodeChecked(withCodeChecked(compiled, files, options), files);
  return { files, description: { ...description, findings: [...opened.repairs, ...description.findings] } };
}
