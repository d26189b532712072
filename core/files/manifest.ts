import { messageOf } from '../base/errors';
import { FindingError, failWith, finding } from '../base/findings';
import type { ModelFiles } from './model-files';

/** An optional file at the top of an archive, for what a multi-model endpoint cannot say in its environment. */
export const MANIFEST_FILE = 'smserve.json';

const FORMAT = 1;

export interface Manifest {
  readonly defaultModel?: string;
}

export function writeManifest(manifest: Manifest): string {
  return `${JSON.stringify({ format: FORMAT, ...manifest })}\n`;
}

export function readManifest(files: ModelFiles, path: string): Manifest {
  const invalid = (reason: string) =>
    new FindingError(
      finding(
        'ARCHIVE_LAYOUT',
        { file: path },
        `it ${reason}`,
        `it should read ${writeManifest({ defaultModel: 'NAME' }).trim()}`,
      ),
    );
  let content: { format?: unknown; defaultModel?: unknown } | null;
  try {
    content = JSON.parse(files.readText(path));
  } catch (error) {
    throw invalid(`is not JSON (${messageOf(error)})`);
  }
  if (typeof content?.format === 'number' && content.format > FORMAT) {
    failWith('ARCHIVE_LAYOUT', { file: path }, `it has format ${content.format}`, 'upgrade cdk-sagemaker-serving');
  }
  if (content?.format !== FORMAT) throw invalid('has no valid "format"');
  const { defaultModel } = content;
  if (defaultModel !== undefined && typeof defaultModel !== 'string')
    throw invalid('has a "defaultModel" that is not text');
  return { defaultModel };
}
