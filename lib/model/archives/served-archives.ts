// What an endpoint serves: one archive, or a set of them. Every difference between the two is behind `ServedArchives`.
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { CfnEndpointConfig, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import type { Finding } from '../../../core/base/findings';
import type { AwsContainer } from '../../../core/model/aws-container';
import type { ModelDescription } from '../../../core/model/description';
import type { ModelChoice } from '../../../core/serving/call-graph';
import type { KnownArchive } from '../../../toolchain/image/plan';
import type { StagedModel, StageRequest } from '../../../toolchain/packing/stage';
import type { Deployment } from '../../../toolchain/preflight/preflight';
import type { Monitored } from '../../monitoring/monitored';
import type { ContainerEnvironment } from '../environment/container-environment';
import type { Timeouts } from './timeouts';

/** An archive that synthesis has read, checked and packed. */
export interface ArchiveAsset extends StagedModel {
  /** What it was made from. */
  readonly request: StageRequest;
  /** The name that callers give as `TargetModel`. Only an archive in a set has one. */
  readonly targetModel?: string;
  /** The model that handles requests by default. It is undefined if a token names it. */
  readonly entry?: ModelDescription;
}

export interface ArchiveLocation {
  readonly bucket: IBucket;
  /** The key of one object, or a prefix if `isPrefix` is set. */
  readonly key: string;
  readonly isPrefix: boolean;
}

export interface SmokeTestTargets {
  /** The `TargetModel` of each call, in order. It is undefined for a call that needs none. */
  readonly targetModels: readonly (string | undefined)[];
  /** Whether the deploy function must list the bucket to find more. */
  readonly listsBucket: boolean;
}

export interface ServedArchives extends Monitored {
  /** Undefined for a container that has its model in its image, or downloads it. */
  readonly location?: ArchiveLocation;
  /** Undefined for archives that are already in a bucket, which synthesis cannot read. */
  readonly assets?: readonly ArchiveAsset[];
  /** What the code and the variables alone tell, where there are no assets. */
  readonly unseen?: KnownArchive;
  /** The keys of assets that the template would not otherwise mention. */
  readonly unreferencedKeys?: readonly string[];
  /** The container's mode, and the properties that tell SageMaker where the model data is. */
  readonly containerProperties: Pick<CfnModel.ContainerDefinitionProperty, 'mode' | 'modelDataUrl' | 'modelDataSource'>;
  /** Whether the container loads a model as it starts. Only then can its variables name one, or size its workers. */
  readonly loadsAtStart: boolean;
  /** The target models that the smoke test must leave loaded. */
  readonly preloadedTargets: readonly string[];
  /** The default threshold of the memory alarm. */
  readonly maxMemoryPercent: number;

  /** `hasRequirementsInImage` is false for a container that installs an archive's requirements as it starts. */
  defaultTimeouts(hasRequirementsInImage: boolean, isCodeUnseen?: boolean): Timeouts;
  /**
   * Chooses the archives to test, given those that the user's samples name. It throws for a name that is not served.
   */
  smokeTestTargets(sampled: readonly string[], maxTargetModels: number): SmokeTestTargets;
  /** Finds the features of a config that SageMaker refuses with these archives. */
  configFindings(config: CfnEndpointConfig): Finding[];
}

/** What archives are checked against: the container that will serve them, and its hardware. */
export interface Binding {
  readonly environment: ContainerEnvironment;
  /** How each archive is to be read. */
  readonly reading: Omit<StageRequest, 'path'>;
  readonly awsContainer?: Omit<AwsContainer, 'isMultiModel'>;
  readonly deployment: Omit<Deployment, keyof ModelChoice | 'container' | 'isEntryUnknown'>;
}

/** Finds an endpoint's archives. It checks, packs and publishes those that are assets, and may infer variables. */
export type ArchiveBinder = (scope: Construct, binding: Binding) => ServedArchives;

/** Every model that synthesis can see. For archives in a bucket that is at most their code. */
export function modelsOf({ assets = [], unseen }: ServedArchives): ModelDescription[] {
  return [...assets, ...(unseen ? [unseen] : [])].flatMap(({ description }) => description.models);
}

export function s3UriOf({ bucket, key }: ArchiveLocation): string {
  return `s3://${bucket.bucketName}/${key}`;
}
