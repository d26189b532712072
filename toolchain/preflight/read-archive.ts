import { type DescribeOptions, describeArchive, listArchive } from '../../core/archive/describe';
import type { OpenedModel } from '../../core/archive/unpack';
import type { ModelFiles } from '../../core/files/model-files';
import type { ArchiveDescription } from '../../core/model/description';
import { withSyntaxChecked } from './syntax';

export interface ReadOptions extends DescribeOptions {
  /** The Python version that will run the archive's code. */
  readonly pythonVersion?: string;
}

export interface ReadArchive {
  readonly files: ModelFiles;
  readonly description: ArchiveDescription;
}

/**
 * Reads an archive before a deployment, with a syntax check. The runtime skips that check, as it is about to run the
 * code.
 */
export function readArchive(opened: OpenedModel, options: ReadOptions): ReadArchive {
  const files = listArchive(opened.directory, options);
  const description = withSyntaxChecked(describeArchive(files, options), files.root, options.pythonVersion);
  return { files, description: { ...description, findings: [...opened.repairs, ...description.findings] } };
}
