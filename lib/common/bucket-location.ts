import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { IBucket } from 'aws-cdk-lib/aws-s3';

/** A folder in an S3 bucket that an endpoint writes to. */
export interface BucketLocation {
  /** The bucket. */
  readonly bucket: IBucket;

  /**
   * The folder in the bucket.
   * @default - the endpoint's name
   */
  readonly prefix?: string;

  /**
   * The KMS key that encrypts the objects that the endpoint writes.
   * @default - the bucket's own encryption
   */
  readonly encryptionKey?: IKey;
}
