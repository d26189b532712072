import { resolve } from 'node:path';
import { Token } from 'aws-cdk-lib';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import { quote } from '../../../core/base/text';
import { folderOf } from '../../common/bucket-folder';

/** Where a model archive comes from. */
export class ModelSource {
  /**
   * A folder or a `.tar.gz` on this machine. Synthesis reads it, checks it and packs it, and `cdk deploy` uploads it.
   *
   * @param path relative to the working directory
   */
  public static fromAsset(path: string): ModelSource {
    if (typeof path !== 'string' || !path || Token.isUnresolved(path)) {
      throw new Error('ModelSource.fromAsset needs the path of a model folder or archive, known at synthesis');
    }
    if (path.startsWith('s3://'))
      throw new Error(`${quote(path)} is in a bucket; use ModelSource.fromBucket(bucket, key)`);
    return new ModelSource(resolve(path));
  }

  /**
   * A `.tar.gz` that is already in a bucket of the endpoint's region. Synthesis cannot see into it, so its default
   * model is worked out when the container starts.
   *
   * @param bucket the bucket
   * @param key the archive's key, such as `models/model.tar.gz`
   */
  public static fromBucket(bucket: IBucket, key: string): ModelSource {
    if (!key || /^(\/|s3:\/\/)|\/$/.test(key)) {
      throw new Error(
        `the key must name one .tar.gz within the bucket, such as 'models/model.tar.gz', got ${quote(String(key))}`,
      );
    }
    return new ModelSource(key, bucket);
  }

  /**
   * A folder of unpacked files in a bucket of the endpoint's region. A large model starts sooner this way, because
   * there is nothing to unpack.
   *
   * @param bucket the bucket
   * @param prefix the folder, such as `models/llm/`
   */
  public static fromBucketPrefix(bucket: IBucket, prefix: string): ModelSource {
    if (typeof prefix !== 'string' || prefix.endsWith('.tar.gz'))
      throw new Error(
        `the prefix must be a folder, such as 'models/llm/', got ${quote(String(prefix))}; for an archive use ModelSource.fromBucket`,
      );
    return new ModelSource(folderOf(prefix), bucket, true);
  }

  // Without private fields, TypeScript's structural typing would accept any value as a ModelSource.
  private constructor(
    private readonly path: string,
    private readonly bucket?: IBucket,
    private readonly isUncompressed = false,
  ) {}

  /** @internal */
  public get _isUncompressed(): boolean {
    return this.isUncompressed;
  }

  /**
   * An absolute path, or a key if there is a bucket.
   * @internal
   */
  public get _path(): string {
    return this.path;
  }

  /** @internal */
  public get _bucket(): IBucket | undefined {
    return this.bucket;
  }
}
