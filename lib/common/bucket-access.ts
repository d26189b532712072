import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import { folderOf } from './bucket-folder';
import type { BucketLocation } from './bucket-location';
import { keyStatements } from './policy';

/** The folder that an endpoint writes to, with its trailing slash. */
export function folderFor({ prefix }: BucketLocation, endpointName: string): string {
  return prefix === undefined ? `${endpointName}/` : folderOf(prefix);
}

/** Allows the use of the location's key and the bucket's default key, since an object there may be under either. */
export function bucketKeyStatements({ bucket, encryptionKey }: BucketLocation): PolicyStatementProps[] {
  return keyStatements([encryptionKey, bucket.encryptionKey], 'Decrypt', 'Encrypt', 'GenerateDataKey');
}
