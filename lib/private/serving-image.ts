import type { Construct } from 'constructs';
import type { AwsContainer } from '../../core/model/aws-container';
import type { ImageOptions, ImagePlan, KnownArchive } from '../../toolchain/image/plan';
import type { InstanceType } from '../instance-type';

export interface ServingImage {
  readonly uri: string;
  readonly repositoryArn: string;
  readonly inferenceAmiVersion?: string;
  /** The settings that it is built with, where they are not the defaults. */
  readonly variables?: ImagePlan['variables'];
}

export interface RuntimeDefinition {
  /** Set for an image that `cdk deploy` builds, and which therefore holds what the assets need. */
  readonly buildOptions?: ImageOptions & { readonly inferenceAmiVersion?: string };
  readonly awsContainer?: Omit<AwsContainer, 'isMultiModel'>;
  /** `archives` is undefined where synthesis cannot see them. */
  bindImage(scope: Construct, instanceType: InstanceType, archives?: readonly KnownArchive[]): ServingImage;
}

/** Their GPUs are too old or too new for the host images that can be named, so they keep SageMaker's default. */
const KEEP_DEFAULT = ['p2', 'p3', 'g7'];
/** Their GPUs came after driver 550. */
const NEEDS_NEWEST = /^(g7e|p6)/;

/** The last that any of SageMaker's host images has a driver for. */
export const NEWEST_HOST_CUDA = 13;

/** SageMaker's default driver is often too old, and the newest has hung a CUDA 12 image. This pairs them as AWS's own tests do. */
export function amiFor({ hasGpu, family }: InstanceType, cudaMajor: number): string | undefined {
  if (!hasGpu || KEEP_DEFAULT.includes(family)) return undefined;
  return cudaMajor >= 13 || NEEDS_NEWEST.test(family)
    ? 'al2023-ami-sagemaker-inference-gpu-4-1'
    : 'al2-ami-sagemaker-inference-gpu-3-1';
}

/** The major version of CUDA that a host image's driver runs. Undefined for one that is unknown here. */
export function cudaOfAmi(name: string): number | undefined {
  const generation = /^al2(?:023)?-ami-sagemaker-inference-gpu-([2-4])(-1)?$/.exec(name)?.[1];
  return generation === undefined ? undefined : generation === '4' ? NEWEST_HOST_CUDA : 12;
}
