import type { ModelDescription } from '../../core/archive/description';
import { traitsOf } from '../../core/backends';
import type { InstanceGroup } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { variableOf } from '../../core/settings';
import { plural } from '../../core/text';
import type { Device } from '../backends/backend';
import type { Machine } from '../machine';

/** From this size on, an engine gets threads before copies, and an ONNX model a process of its own. */
const LARGE_MODEL_BYTES = 16 * 2 ** 20;

/** Beyond these, one run of a model gains little from another thread. */
const MOST_THREADS = { large: 16, small: 4 };

const CPU: Device = { kind: 'CPU', index: 0 };
const AUTOMATIC: InstanceGroup = { name: '', kind: 'KIND_AUTO', count: 0, gpus: [], passive: false };

export interface PlacementInput {
  readonly model: Pick<ModelDescription, 'backend' | 'config'>;
  readonly sizeBytes: number;
  readonly machine: Machine;
  /** The number of workers that CPU models share. */
  readonly cpuBudget: number;
  /** Keeps the model on the CPU, whatever its config asks for. */
  readonly cpuOnly: boolean;
  /** The number of workers in all, and a cap on it, where a variable sets them. */
  readonly workers?: number;
  readonly mostWorkers?: number;
}

export interface Placement {
  /** One worker runs on each, from load to unload. */
  readonly devices: readonly [Device, ...Device[]];
  /** How many more may join the first, where the config sets no count. */
  readonly extraWorkers: number;
  readonly threads: number;
  readonly sharesProcess: boolean;
}

function groupsOf({ config }: PlacementInput['model']): readonly InstanceGroup[] {
  const active = config.instance_group.filter((group) => !group.passive);
  return active.length > 0 ? active : [AUTOMATIC];
}

function asksForGpu(group: InstanceGroup): boolean {
  return group.kind === 'KIND_GPU' || (group.kind === 'KIND_AUTO' && group.gpus.length > 0);
}

export function modelAsksForGpu(model: PlacementInput['model']): boolean {
  return groupsOf(model).some(asksForGpu);
}

/** Decides where a model runs, on how many workers, with how many threads each. */
export function place(input: PlacementInput): Placement {
  const { model, machine, cpuBudget } = input;
  const groups = groupsOf(model);
  const offered = groups.flatMap((group) =>
    devicesOf(group, input).flatMap((device): Device[] => new Array(Math.max(group.count, 1)).fill(device)),
  );
  const { workers: fixedCount, mostWorkers = Number.POSITIVE_INFINITY } = input;
  const length = fixedCount ?? Math.min(offered.length, mostWorkers);
  const [first = CPU, ...others] = Array.from({ length }, (_, index) => offered[index % offered.length] as Device);
  const { isEngine } = traitsOf(model.backend);
  const isLarge = isEngine && input.sizeBytes >= LARGE_MODEL_BYTES;
  const common = {
    devices: [first, ...others],
    sharesProcess: (model.backend === 'onnxruntime' && !isLarge) || model.backend === 'identity',
  } as const;
  const threadsFor = (workers: number) => {
    const share = Math.max(1, Math.floor(machine.vcpus / workers));
    return isEngine ? Math.min(share, isLarge ? MOST_THREADS.large : MOST_THREADS.small) : share;
  };

  const countIsOpen =
    first.kind === 'CPU' && !fixedCount && groups.length === 1 && groups.every((group) => group.count < 1);
  if (!countIsOpen) return { ...common, extraWorkers: 0, threads: threadsFor(1 + others.length) };
  const workers = Math.min(cpuBudget, mostWorkers, isLarge ? Math.ceil(machine.vcpus / MOST_THREADS.large) : cpuBudget);
  return { ...common, extraWorkers: workers - 1, threads: threadsFor(workers) };
}

function devicesOf(group: InstanceGroup, { model, machine, cpuOnly }: PlacementInput): Device[] {
  if (group.kind === 'KIND_MODEL') return [{ kind: 'MODEL', index: 0 }];
  const takesFreeGpu = group.kind === 'KIND_AUTO' && machine.gpus > 0 && traitsOf(model.backend).gpu;
  if (cpuOnly || !(asksForGpu(group) || takesFreeGpu)) return [CPU];

  if (machine.gpus === 0) {
    throw new ServingError(
      'CONFIG_UNSUPPORTED',
      'its instance_group asks for a GPU, and this machine has none; use a GPU instance type or KIND_CPU, ' +
        `or set ${variableOf('gpuFallback')}=true to run it on the CPU`,
    );
  }
  const absent = group.gpus.find((index) => index < 0 || index >= machine.gpus);
  if (absent !== undefined) {
    throw new ServingError(
      'CONFIG_UNSUPPORTED',
      `its instance_group lists GPU ${absent}, but this machine has ${plural(machine.gpus, 'GPU')}, counted from 0; ` +
        'correct gpus, or leave it out to use all',
    );
  }
  const indexes = group.gpus.length > 0 ? group.gpus : [...new Array(machine.gpus).keys()];
  return indexes.map((index) => ({ kind: 'GPU', index }));
}
