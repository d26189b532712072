import type { Size } from 'aws-cdk-lib';

/** The hardware that a container gets. An `InstanceType` is one. What is unknown at synthesis is left undefined. */
export interface Machine {
  /** What messages call it, and its key in the table of instance types. */
  readonly name: string;
  readonly family: string;
  readonly hasGpu: boolean;
  readonly vcpus?: number;
  readonly memory?: Size;
  readonly gpus?: number;
  readonly gpuName?: string;
}

const ARM_FAMILY = /^[cmrgt]\d+g[dn]?$|-gb\d+$/;

export function hasArmProcessor({ family }: Machine): boolean {
  return ARM_FAMILY.test(family);
}
