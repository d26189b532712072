import { resolve } from 'node:path';
import { Token } from 'aws-cdk-lib';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import { quote } from '../../../core/base/text';

/** Options for a model's code. */
export interface ModelCodeOptions {
  /**
   * The inference script, relative to the code's folder, such as `score.py`.
   * @default - `inference.py`, or else the only file that defines hooks such as `model_fn`
   */
  readonly entryPoint?: string;
}

/** An inference script, with its modules and its `requirements.txt`, that is kept apart from the model's weights. */
export class ModelCode {
  /**
   * A folder on this machine. Synthesis checks it, and it goes into the image with its requirements, so it needs no
   * network. Editing it neither packs nor uploads the weights again.
   *
   * @param path relative to the working directory
   */
  public static fromAsset(path: string, options: ModelCodeOptions = {}): ModelCode {
    if (typeof path !== 'string' || !path || Token.isUnresolved(path))
      throw new Error('ModelCode.fromAsset needs the path of a folder, known at synthesis');
    if (path.startsWith('s3://'))
      throw new Error(`${quote(path)} is in a bucket; use ModelCode.fromBucket(bucket, key)`);
    return new ModelCode(resolve(path), options.entryPoint);
  }

  /**
   * Code in a bucket, which the container downloads as it starts. Synthesis cannot check it, its requirements are
   * installed at that time, and network isolation prevents both.
   *
   * @param bucket the bucket
   * @param key an archive such as a training job's `source/sourcedir.tar.gz`, or a folder such as `code/`
   */
  public static fromBucket(bucket: IBucket, key: string, options: ModelCodeOptions = {}): ModelCode {
    if (typeof key !== 'string' || !key || /^(\/|s3:\/\/)/.test(key))
      throw new Error(
        `the key must be within the bucket, such as 'job/source/sourcedir.tar.gz', got ${quote(String(key))}`,
      );
    return new ModelCode(key, options.entryPoint, bucket);
  }

  private constructor(
    private readonly path: string,
    private readonly entryPoint?: string,
    private readonly bucket?: IBucket,
  ) {}

  /**
   * `path` is absolute, or a key if there is a bucket.
   * @internal
   */
  public get _source(): { path: string; entryPoint?: string; bucket?: IBucket } {
    return { path: this.path, entryPoint: this.entryPoint, bucket: this.bucket };
  }
}
