import type { Size } from 'aws-cdk-lib';
import type { Instance } from '../../toolchain/preflight/instance';
import { INSTANCE_TYPES } from '../../toolchain/preflight/instance-table';

/** The hardware that a container gets. An `InstanceType` is one. What is unknown at synthesis is left undefined. */
export interface Machine {
  /** What messages call it. For a whole instance, that is its type. */
  readonly name: string;
  /** The instance type, where this is only a share of an instance. */
  readonly shareOf?: string;
  /** How to get more memory, where a larger instance type is not the way. */
  readonly howToGrow?: string;
  readonly family: string;
  readonly hasGpu: boolean;
  readonly vcpus?: number;
  readonly memory?: Size;
  readonly gpus?: number;
  readonly gpuName?: string;
}

/** The machine as the checks take it, or undefined if its hardware is unknown. */
export function instanceOf({ name, shareOf, howToGrow, vcpus, memory, gpus }: Machine): Instance | undefined {
  if (!vcpus || !memory || gpus === undefined) return undefined;
  const memoryGib = memory.toMebibytes() / 1024;
  return { ...INSTANCE_TYPES.get(shareOf ?? name), name, howToGrow, vcpus, memoryGib, gpus };
}

const ARM_FAMILY = /^[cmrgt]\d+g[dn]?$|-gb\d+$/;

export function hasArmProcessor({ family }: Machine): boolean {
  return ARM_FAMILY.test(family);
}
