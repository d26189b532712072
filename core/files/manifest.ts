import { messageOf } from '../base/errors';
import { failWith } from '../base/findings';
import type { ModelFiles } from './model-files';

/**
 * An optional file at the top of an archive, for the settings that a multi-model endpoint cannot give each archive in
 * environment variables.
 */
export const MANIFEST_FILE = 'smserve.json';

const FORMAT = 1;

export interface Manifest {
  readonly defaultModel?: string;
  /** Set in an archive that was fetched from the Hugging Face Hub: the model's name, `@`, and its commit. */
  readonly hubModel?: string;
  /** The task of a Hugging Face model's pipeline. */
  readonly task?: string;
}

export function writeManifest(manifest: Manifest): string {
  return `${JSON.stringify({ format: FORMAT, ...manifest })}\n`;
}

export function readManifest(files: ModelFiles, path: string): Manifest {
  const invalid = (reason: string, cause?: unknown) =>
    failWith(
      'ARCHIVE_LAYOUT',
      { file: path },
      `it ${reason}`,
      `it should read ${writeManifest({ defaultModel: 'NAME' }).trim()}`,
      cause,
    );
  let content: (Manifest & { format?: unknown }) | null;
  try {
    content = JSON.parse(files.readText(path));
  } catch (error) {
    return invalid(`is not JSON (${messageOf(error)})`, error);
  }
  if (typeof content?.format === 'number' && content.format > FORMAT) {
    failWith('ARCHIVE_LAYOUT', { file: path }, `it has format ${content.format}`, 'upgrade cdk-sagemaker-serving');
  }
  if (content?.format !== FORMAT) return invalid('has no valid "format"');
  const { defaultModel, hubModel, task } = content;
  const manifest = { defaultModel, hubModel, task };
  for (const [key, value] of Object.entries(manifest))
    if (value !== undefined && typeof value !== 'string') invalid(`has a "${key}" that is not text`);
  return manifest;
}
