import { failWith } from '../base/findings';
import { plural } from '../base/text';
import type { InstanceGroup } from '../config/types';
import { formatOf, tensorFormatOf } from '../formats/registry';
import type { ModelDescription } from '../model/description';
import { variableOf } from '../settings/settings';

/** From this size on, an engine gets more threads in preference to more workers, and does not share a process. */
const LARGE_MODEL_BYTES = 16 * 2 ** 20;

/** Beyond these counts, one inference gains little from another thread. */
const MAX_THREADS = { large: 16, small: 4 };

/** A worker that waits for the models it calls uses no vCPU, so more of them than vCPUs keep those models busy. */
const MAX_WAITING_WORKERS = 8;

/** The limit on `instance_group.count`, which is more than any instance has vCPUs. */
const MAX_COUNT = 512;

export interface Device {
  /** MODEL means that the model's own code chooses. */
  readonly kind: 'CPU' | 'GPU' | 'MODEL';
  readonly index: number;
}

const CPU: Device = { kind: 'CPU', index: 0 };
const AUTOMATIC: InstanceGroup = { name: '', kind: 'KIND_AUTO', count: 0, gpus: [], passive: false };

export interface PlacementInput {
  readonly model: Pick<ModelDescription, 'backend' | 'config'>;
  readonly sizeBytes: number;
  /**
   * The hardware. `name` is set where it is an instance type that is being checked, and not the machine that we run on.
   */
  readonly machine: { readonly vcpus: number; readonly gpus: number; readonly name?: string };
  /** The number of workers that CPU models share. */
  readonly cpuBudget: number;
  /** Keeps the model on the CPU, whatever its config asks for. */
  readonly cpuOnly: boolean;
  /** The total number of workers, and below it their maximum, where an environment variable sets them. */
  readonly workers?: number;
  readonly maxWorkers?: number;
}

export interface Placement {
  /** One worker runs on each of these devices, from load to unload. */
  readonly devices: readonly [Device, ...Device[]];
  /** How many more workers may be added under load, where the config sets no count. */
  readonly extraWorkers: number;
  /** The maximum number of workers if they mostly wait for other models, and so need no vCPU of their own. */
  readonly maxBlockedWorkers: number;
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
  return formatOf(model).gpu !== 'declined' && groupsOf(model).some(asksForGpu);
}

export function isKeptOnCpu(model: PlacementInput['model']): boolean {
  return groupsOf(model).every(({ kind }) => kind === 'KIND_CPU');
}

/** Throws for a backend that needs a GPU, where there is none. */
export function assertCanRun({ model, machine }: Pick<PlacementInput, 'model' | 'machine'>): void {
  if (formatOf(model).gpu !== 'required' || machine.gpus > 0) return;
  const cause = `the ${model.backend} backend runs only on a GPU, and ${machine.name ?? 'this machine'} has none`;
  failWith('GPU_REQUIRED', {}, cause, 'use a GPU instance type, or the model as ONNX');
}

/** Decides where a model runs, on how many workers, with how many threads each. */
export function place(input: PlacementInput): Placement {
  const { model, machine, cpuBudget } = input;
  assertCanRun(input);
  const groups = groupsOf(model);
  const asked = groups.reduce((sum, { count }) => sum + count, 0);
  if (asked > MAX_COUNT) {
    const cause = `its instance_group has a count of ${asked}, and each is a process`;
    failWith('CONFIG_INVALID', {}, cause, `use ${MAX_COUNT} at most, or leave count out`);
  }
  const offered = groups.flatMap((group) =>
    devicesOf(group, input).flatMap((device): Device[] => new Array(Math.max(group.count, 1)).fill(device)),
  );
  const { workers: fixedCount, maxWorkers = Number.POSITIVE_INFINITY } = input;
  const length = fixedCount ?? Math.min(offered.length, maxWorkers);
  const [first = CPU, ...others] = Array.from({ length }, (_, index) => offered[index % offered.length] as Device);
  const { isEngine } = formatOf(model);
  const isLarge = isEngine && input.sizeBytes >= LARGE_MODEL_BYTES;
  const common = {
    devices: [first, ...others],
    // A crash in a shared process makes the other models' requests run again, which is safe only for a stateless model.
    sharesProcess: tensorFormatOf(model)?.canShareProcess === true && !isLarge && !model.config.sequence_batching,
  } as const;
  const threadsFor = (workers: number) => {
    const share = Math.max(1, Math.floor(machine.vcpus / workers));
    return isEngine ? Math.min(share, isLarge ? MAX_THREADS.large : MAX_THREADS.small) : share;
  };

  const countIsOpen =
    first.kind === 'CPU' && !fixedCount && groups.length === 1 && groups.every((group) => group.count < 1);
  if (!countIsOpen) return { ...common, extraWorkers: 0, maxBlockedWorkers: 0, threads: threadsFor(1 + others.length) };
  const workers = Math.min(cpuBudget, maxWorkers, isLarge ? Math.ceil(machine.vcpus / MAX_THREADS.large) : cpuBudget);
  return {
    ...common,
    extraWorkers: workers - 1,
    maxBlockedWorkers: Math.min(MAX_WAITING_WORKERS, maxWorkers),
    threads: threadsFor(workers),
  };
}

function devicesOf(group: InstanceGroup, { model, machine, cpuOnly }: PlacementInput): Device[] {
  if (formatOf(model).gpu === 'declined') return [CPU];
  if (group.kind === 'KIND_MODEL') return [{ kind: 'MODEL', index: 0 }];
  const takesFreeGpu = group.kind === 'KIND_AUTO' && machine.gpus > 0 && formatOf(model).gpu !== 'never';
  if (cpuOnly || !(asksForGpu(group) || takesFreeGpu)) return [CPU];

  const holder = machine.name ?? 'this machine';
  if (machine.gpus === 0) {
    const fix = `use a GPU instance type or KIND_CPU, or set ${variableOf('gpuFallback')}=true to run it on the CPU`;
    failWith('GPU_REQUIRED', {}, `its instance_group asks for a GPU, and ${holder} has none`, fix);
  }
  const absent = group.gpus.find((index) => index < 0 || index >= machine.gpus);
  if (absent !== undefined) {
    const cause = `its instance_group lists GPU ${absent}, but ${holder} has ${plural(machine.gpus, 'GPU')}, counted from 0`;
    failWith('GPU_REQUIRED', {}, cause, 'correct gpus, or leave it out to use all');
  }
  const indexes = group.gpus.length > 0 ? group.gpus : [...new Array(machine.gpus).keys()];
  return indexes.map((index) => ({ kind: 'GPU', index }));
}
