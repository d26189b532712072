// The memory, cores and GPUs that each copy of an inference component reserves.
import { Size } from 'aws-cdk-lib';
import { type Finding, finding } from '../../../core/base/findings';
import { plural } from '../../../core/base/text';
import type { Reservation } from '../../../toolchain/preflight/bin-packing';
import type { Instance } from '../../../toolchain/preflight/instance';
import type { ResourceNeeds } from '../../../toolchain/preflight/resource-needs';
import { instanceOf, type Machine } from '../../common/machine';
import { known, knownMebibytes, wholeWithin } from '../../common/ranges';
import type { Allotment, ContainerHost, NeedsEstimator } from '../../model/container-host';
import type { InstanceType } from '../instances/instance-type';

/**
 * SageMaker keeps part of each instance for itself, and does not say how much. AWS's own JumpStart models reserve half
 * of an instance's memory, so that much is taken to be safe.
 */
export const SAFE_FRACTION = 0.5;

/** This is SageMaker's minimum too. */
const MEMORY_STEP_MIB = 128;
const MIN_CORES = 0.25;
/** The memory for an archive that synthesis cannot read. */
const UNREAD_MIB = 2048;
/** The estimate is multiplied by this, so that a copy at rest is well below the threshold of its memory alarm. */
const HEADROOM = 1.25;

export interface ShareProps {
  readonly memory?: Size;
  readonly maxMemory?: Size;
  readonly cpuCores?: number;
  readonly gpus?: number;
}

/** A component's share of an instance. What the user leaves out is chosen when `allot` sees the archive's needs. */
export class ComponentShare implements ContainerHost {
  readonly machine: Machine;
  readonly fallbacks: readonly Machine[];
  readonly hasLargePayloads = false;
  readonly defaultSettings = {};
  readonly maxMemoryMib?: number;
  /** It is final once `allot` has run. */
  reservation: Reservation = { memoryMib: MEMORY_STEP_MIB, cores: 1, gpus: 0 };
  /** Whether a copy is expected to use less memory than it reserves, so that an alarm may hold it to that. */
  coversMemory = false;
  private readonly given: Partial<Reservation>;

  /** `types` is the endpoint's instance type, followed by those that it falls back to. */
  constructor(
    { memory, maxMemory, cpuCores, gpus }: ShareProps,
    private readonly types: readonly [InstanceType, ...InstanceType[]],
  ) {
    const memoryMib = wholeWithin('memory in MiB', knownMebibytes('memory', memory), MEMORY_STEP_MIB);
    this.maxMemoryMib = knownMebibytes('maxMemory', maxMemory);
    wholeWithin('maxMemory in MiB', this.maxMemoryMib, memoryMib ?? MEMORY_STEP_MIB);
    if (cpuCores !== undefined && !(Number.isFinite(cpuCores) && known('cpuCores', cpuCores) >= MIN_CORES))
      throw new Error(`cpuCores is ${cpuCores}; it must be ${MIN_CORES} or more`);
    if (gpus !== undefined && !(Number.isInteger(known('gpus', gpus)) && gpus >= 0))
      throw new Error(
        `gpus is ${gpus}, and SageMaker gives a copy only whole GPUs; to share one, put the models in one archive`,
      );
    this.given = { memoryMib, cores: cpuCores, gpus };
    // The memory that a copy reserves does not limit what it may use.
    const most = { ...this.given, memoryMib: this.maxMemoryMib };
    this.machine = shareOf(types[0], most);
    this.fallbacks = types.slice(1).map((type) => shareOf(type, most));
  }

  allot(estimate: NeedsEstimator): Allotment {
    const { given, machine } = this;
    const most = instanceOf(machine) ?? unknownInstance(machine);
    const atMost = estimate(most);
    const gpus = given.gpus ?? atMost?.gpus ?? Number(machine.hasGpu);
    const cores = given.cores ?? this.coresFor(gpus, atMost);
    const vcpus = vcpusOf(cores);
    const needs = estimate({ ...most, vcpus, gpus: machine.hasGpu ? gpus : 0 });
    const wantedMib = needs
      ? roundUp((needs.memoryMib + needs.extraWorkers * needs.extraWorkerMib) * HEADROOM)
      : UNREAD_MIB;
    const safeMib = roundUp(this.safePartOf(gpus, ({ memory }) => memory?.toMebibytes()));
    const memoryMib = given.memoryMib ?? Math.min(wantedMib, safeMib, this.maxMemoryMib ?? wantedMib);
    this.reservation = { memoryMib, cores, gpus };
    this.coversMemory = needs ? memoryMib >= needs.memoryMib * HEADROOM : given.memoryMib !== undefined;

    const spareWorkers = needs?.extraWorkerMib
      ? (memoryMib / HEADROOM - needs.memoryMib) / needs.extraWorkerMib
      : vcpus;
    const workers = Math.min(1 + Math.max(Math.floor(spareWorkers + 1e-6), 0), vcpus);
    return {
      machine: shareOf(this.types[0], this.reservation),
      settings: {
        vcpus: String(vcpus),
        workerMemoryMb: String(memoryMib),
        ...(this.maxMemoryMib && { memoryLimitMb: String(this.maxMemoryMib) }),
      },
      workersPerVcpu: Number((workers / vcpus).toFixed(4)),
      findings: [...this.findings(needs)],
    };
  }

  /** No other copy can use a GPU that this one holds, so it takes that GPU's part of the cores too. */
  private coresFor(gpus: number, needs: ResourceNeeds | undefined): number {
    const safe = Math.max(Math.floor(this.safePartOf(gpus, ({ vcpus }) => vcpus)), 1);
    return gpus > 0 && Number.isFinite(safe) ? safe : Math.min(needs?.cpuWorkers ?? 1, safe);
  }

  /** What a copy can safely reserve of a resource, on the type that has least of it. */
  private safePartOf(gpus: number, amountOf: (type: InstanceType) => number | undefined): number {
    const parts = this.types.map(
      (type) => (amountOf(type) ?? Number.POSITIVE_INFINITY) * (gpus && type.gpus ? Math.min(gpus / type.gpus, 1) : 1),
    );
    return SAFE_FRACTION * Math.min(...parts);
  }

  private *findings(needs: ResourceNeeds | undefined): Generator<Finding> {
    const { given, reservation } = this;
    const { memoryMib, cores, gpus } = reservation;
    if (needs && needs.memoryMib > memoryMib)
      yield finding(
        'MEMORY_EXCEEDED',
        {},
        `the models need an estimated ${needs.memoryMib} MiB of memory, and each copy reserves ${memoryMib} MiB, so an instance may get more copies than it can hold`,
        (given.memoryMib ?? this.maxMemoryMib) ? 'raise that, or leave it out' : 'choose a larger instance type',
        'warning',
      );
    const chosen = [
      ...(given.memoryMib === undefined ? [`${memoryMib} MiB of memory`] : []),
      ...(given.cores === undefined ? [plural(cores, 'core')] : []),
      ...(given.gpus === undefined && this.machine.hasGpu ? [plural(gpus, 'GPU')] : []),
    ];
    if (chosen.length === 0) return;
    const reason = needs ? 'going by its models' : 'since synthesis cannot read its models';
    yield finding('RESOURCES_CHOSEN', {}, `each copy reserves ${chosen.join(', ')}, ${reason}`, 'set them');
  }
}

function shareOf(type: InstanceType, { memoryMib, cores, gpus }: Partial<Reservation>): Machine {
  return {
    name: `its share of ${type.name}`,
    shareOf: type.name,
    howToGrow: memoryMib === undefined ? undefined : 'raise maxMemory',
    family: type.family,
    hasGpu: type.hasGpu && gpus !== 0,
    gpuName: type.gpuName,
    gpus: type.hasGpu ? (gpus ?? type.gpus) : 0,
    vcpus: cores === undefined ? type.vcpus : vcpusOf(cores),
    memory: memoryMib === undefined ? type.memory : Size.mebibytes(memoryMib),
  };
}

/** The estimate needs some hardware to place the models on, and of an unknown type the least is assumed. */
function unknownInstance({ name, hasGpu, gpus = Number(hasGpu), vcpus = 1 }: Machine): Instance {
  return { name, vcpus, gpus, memoryGib: Number.POSITIVE_INFINITY };
}

function vcpusOf(cores: number): number {
  return Math.max(Math.round(cores), 1);
}

function roundUp(mib: number): number {
  return Math.ceil(mib / MEMORY_STEP_MIB) * MEMORY_STEP_MIB;
}
