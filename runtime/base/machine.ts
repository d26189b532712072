import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import type { Settings } from '../../core/settings/settings';

/** The CPUs, memory and GPUs that the server may use. */
export interface Machine {
  readonly vcpus: number;
  readonly memoryBytes: number;
  readonly gpus: number;
}

export function detectMachine({ memoryLimitMb, vcpus }: Pick<Settings, 'memoryLimitMb' | 'vcpus'>): Machine {
  // With no container limit, this is 0 or nearly 2^64, depending on the Node version.
  const containerLimit = process.constrainedMemory() || Number.POSITIVE_INFINITY;
  return {
    vcpus: Math.min(availableParallelism(), vcpus ?? Number.POSITIVE_INFINITY),
    memoryBytes: memoryLimitMb ? memoryLimitMb * 2 ** 20 : Math.min(totalmem(), containerLimit),
    gpus: Math.min(installedGpus(), visibleGpuLimit(process.env.CUDA_VISIBLE_DEVICES)),
  };
}

function installedGpus(): number {
  const listing = spawnSync('nvidia-smi', ['--list-gpus'], { encoding: 'utf8', timeout: 20_000 });
  if (listing.status === 0) return listing.stdout.match(/^GPU \d+:/gm)?.length ?? 0;
  return existsSync('/dev/nvidiactl') ? readdirSync('/dev').filter((name) => /^nvidia\d+$/.test(name)).length : 0;
}

/**
 * Counts the devices in CUDA_VISIBLE_DEVICES. CUDA stops reading at the first invalid entry, such as -1 or an empty
 * one.
 */
function visibleGpuLimit(list: string | undefined): number {
  if (list === undefined) return Number.POSITIVE_INFINITY;
  return [...list.split(','), ''].findIndex((entry) => !/^\s*(\d+|GPU-.+|MIG-.+)\s*$/.test(entry));
}
