import { Token } from 'aws-cdk-lib';
import { quote } from '../../core/base/text';

/** Adds a missing trailing slash to a prefix, because SageMaker appends names to it with no separator. */
export function folderOf(prefix: string): string {
  if (/^(\/|s3:\/\/)/.test(prefix))
    throw new Error(`prefix must be a folder within the bucket, such as 'models/', got ${quote(prefix)}`);
  return prefix === '' || prefix.endsWith('/') || Token.isUnresolved(prefix.slice(prefix.lastIndexOf('/') + 1))
    ? prefix
    : `${prefix}/`;
}
