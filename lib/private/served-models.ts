import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { StagedModel } from '../../core/packing/stage';

/** What an endpoint serves, as each kind of endpoint hands it to the shared base. */
export interface ServedModels {
  readonly bucket: IBucket;
  /** The archive's key, or the prefix of a multi-model endpoint. */
  readonly key: string;
  readonly isMultiModel: boolean;
  /** Undefined where they are in a bucket, which synthesis cannot see into. */
  readonly archives?: readonly StagedModel[];
  /** The keys of the assets under the prefix. */
  readonly assetKeys?: readonly string[];
}
