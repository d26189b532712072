import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ModelDescription } from '../../core/model/description';
import type { StagedModel } from '../../toolchain/packing/stage';
import type { Deployment } from '../../toolchain/preflight/preflight';
import type { AsyncInferenceOptions, DataCaptureOptions } from '../storage-options';
import type { ContainerEnvironment } from './environment';

export interface ServedArchive extends StagedModel {
  /** Set on a multi-model endpoint. */
  readonly targetModel?: string;
  /** Undefined where only a deployment can tell. */
  readonly entry?: ModelDescription;
}

/** What an endpoint serves. */
export interface ServedModels {
  readonly bucket: IBucket;
  /** The archive's key, or else a prefix. */
  readonly key: string;
  readonly isMultiModel: boolean;
  readonly isUncompressed?: boolean;
  /** Undefined where they are in a bucket, which synthesis cannot see into. */
  readonly archives?: readonly ServedArchive[];
  /** The keys of the assets under the prefix. */
  readonly assetKeys?: readonly string[];
  /** The target models to load after a deploy. */
  readonly warmed?: readonly string[];
}

/** What each kind of endpoint is given, with which to find and check its models. */
export interface Binding {
  readonly environment: ContainerEnvironment;
  readonly pythonVersion?: string;
  readonly deployment: Pick<
    Deployment,
    'instance' | 'gpu' | 'requirements' | 'frameworkVersions' | 'container' | 'isPrebuilt' | 'isAsync'
  >;
}

/** What each kind of endpoint hands to the shared base. */
export interface EndpointKind {
  readonly isMultiModel: boolean;
  readonly asyncInference?: AsyncInferenceOptions;
  readonly dataCapture?: DataCaptureOptions;
  bindModels(binding: Binding): ServedModels;
}
