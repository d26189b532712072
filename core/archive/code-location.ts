// Where the environment variables say that a model's code is, when it is kept apart from the weights.

import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { failWith } from '../base/findings';
import { MOUNTED_PATH } from '../base/platform';
import { quote } from '../base/text';
import type { Settings } from '../settings/settings';
import { type OpenedModel, openModel } from './unpack';

export type CodeSettings = Partial<Pick<Settings, 'codeLocation' | 'tfsCodeBucket' | 'tfsCodePrefix'>>;

/** Code in a bucket. A key that is empty or ends in a slash is a folder, and any other is an archive or a script. */
export interface CodeInBucket {
  readonly bucket: string;
  readonly key: string;
}

/** Returns a path on this machine, or a place in S3. It is undefined where the code is in the archive itself. */
export function codeLocationOf({
  codeLocation,
  tfsCodeBucket,
  tfsCodePrefix = '',
}: CodeSettings): string | CodeInBucket | undefined {
  if (codeLocation && !MOUNTED_PATH.test(codeLocation)) {
    const [, bucket, key = ''] = /^s3:\/\/([^/]+)\/?(.*)$/s.exec(codeLocation) ?? [];
    if (!bucket) return codeLocation.replace(/^file:\/\//, '');
    return { bucket, key: /(^$|\/$|\.(gz|tgz|tar|zip|py)$)/.test(key) ? key : `${key}/` };
  }
  return tfsCodeBucket ? { bucket: tfsCodeBucket, key: tfsCodePrefix.replace(/([^/])$/, '$1/') } : undefined;
}

/** Whether it is a path of another container, such as `/opt/ml/code`, which was copied along with the other variables. */
export function isLeftOver(location: string | CodeInBucket | undefined): boolean {
  return typeof location === 'string' && !existsSync(location);
}

/** Opens a folder of code, or unpacks an archive of it such as the SDK's `sourcedir.tar.gz`. */
export async function openCode(path: string): Promise<OpenedModel> {
  if (statSync(path).isDirectory()) return { directory: resolve(path), repairs: [], close: async () => {} };
  if (path.endsWith('.py'))
    failWith(
      'ARCHIVE_UNREADABLE',
      {},
      `the code ${quote(path)} is one file`,
      'give its folder, and name the file as the entry point',
    );
  return openModel(path);
}
