import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { Deployment } from '../../core/checks/preflight';
import type { StagedModel } from '../../core/packing/stage';
import type { ContainerEnvironment } from './environment';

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

/** What each kind of endpoint is given, with which to find and check its models. */
export interface Binding {
  readonly environment: ContainerEnvironment;
  readonly pythonVersion?: string;
  readonly deployment: Pick<Deployment, 'instance' | 'requirements'>;
}
