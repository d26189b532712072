import { resolve } from 'node:path';
import { Token } from 'aws-cdk-lib';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import { quote } from '../../../core/base/text';
import type { StageRequest } from '../../../toolchain/packing/stage';
import { folderOf } from '../../common/bucket-folder';
import { pipelineSpecOf } from '../pipeline/pipeline-spec';
import type { Step } from '../pipeline/step';
import type { PipelineOptions } from '../pipeline/step-options';

/** Options for a model from the Hugging Face Hub. */
export interface HuggingFaceOptions {
  /**
   * A commit, a branch or a tag. Only a whole commit hash gives the same model at every synthesis.
   * @default - `main`, with a warning that names its commit
   */
  readonly revision?: string;

  /**
   * The task of its pipeline, such as `text-classification`.
   * @default - `HF_TASK`, or else the task that the Hub or the model's config gives
   */
  readonly task?: string;
}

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

  /**
   * A model on the Hugging Face Hub. Synthesis fetches it, once for each commit, and packs it as an asset, so the
   * endpoint starts with no network. For a private or gated model, set `HF_TOKEN` where you synthesise; it goes only to
   * the Hub.
   *
   * @param modelId such as `distilbert/distilbert-base-uncased-finetuned-sst-2-english`
   */
  public static fromHuggingFace(modelId: string, options: HuggingFaceOptions = {}): ModelSource {
    const { revision, task } = options;
    if (Token.isUnresolved(JSON.stringify([modelId, revision, task])))
      throw new Error('a Hub model is fetched at synthesis, so its name, revision and task must be plain text');
    if (typeof modelId !== 'string' || !/^(\w[\w.-]*\/)?\w[\w.-]*$/.test(modelId))
      throw new Error(`the Hub model is ${quote(String(modelId))}; give its name, such as 'google/flan-t5-small'`);
    if (revision !== undefined && !/^\w\S*$/.test(revision))
      throw new Error(`revision is ${quote(String(revision))}; give a commit, a branch or a tag`);
    return new ModelSource(modelId, undefined, false, { hub: { modelId, revision, task } });
  }

  /**
   * A pipeline of steps, with no `config.pbtxt`. Synthesis reads each step's tensors from its files, joins them by name,
   * or by order where there is only one, and packs all as one archive.
   *
   * @param steps in an order in which they can run
   */
  public static fromPipeline(steps: Step[], options: PipelineOptions = {}): ModelSource {
    return new ModelSource('', undefined, false, { pipeline: pipelineSpecOf(steps, options) });
  }

  // Without private fields, TypeScript's structural typing would accept any value as a ModelSource.
  private constructor(
    private readonly path: string,
    private readonly bucket?: IBucket,
    private readonly isUncompressed = false,
    private readonly origin?: Pick<StageRequest, 'hub' | 'pipeline'>,
  ) {}

  /**
   * What to pack, for a model that is not in a bucket.
   * @internal
   */
  public get _local(): StageRequest {
    return { path: this.path, ...this.origin };
  }

  /** @internal */
  public get _isUncompressed(): boolean {
    return this.isUncompressed;
  }

  /**
   * An absolute path, a key if there is a bucket, or the name of a Hub model. It is empty for a pipeline.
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
