// The AMI of an endpoint's instances, which decides the GPU driver and so the CUDA releases that can run.
import type { Machine } from '../../common/machine';

/**
 * These families keep SageMaker's default AMI, because their GPUs are too old or too new for those that can be named.
 */
const KEEP_DEFAULT = ['p2', 'p3', 'g7'];
/** These families need the newest AMI, because their GPUs came after driver 550. */
const NEEDS_NEWEST = /^(g7e|p6)/;

/** The latest major version of CUDA that any of SageMaker's AMIs has a driver for. */
export const NEWEST_HOST_CUDA = 13;

/**
 * Pairs an AMI with a CUDA release as AWS's own tests do. SageMaker's default driver is often too old, and the newest
 * has been known to hang a CUDA 12 image.
 */
export function amiFor({ hasGpu, family }: Machine, cudaMajor: number): string | undefined {
  if (!hasGpu || KEEP_DEFAULT.includes(family)) return undefined;
  return cudaMajor >= 13 || NEEDS_NEWEST.test(family)
    ? 'al2023-ami-sagemaker-inference-gpu-4-1'
    : 'al2-ami-sagemaker-inference-gpu-3-1';
}

/** The major version of CUDA that an AMI's driver runs, or undefined if the AMI is not a known one. */
export function cudaOfAmi(name: string): number | undefined {
  const generation = /^al2(?:023)?-ami-sagemaker-inference-gpu-([2-4])(-1)?$/.exec(name)?.[1];
  return generation === undefined ? undefined : generation === '4' ? NEWEST_HOST_CUDA : 12;
}
