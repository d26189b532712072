import type { Settings } from '../../core/settings';
import type { ModelSpec } from '../backends/backend';
import type { Logger } from '../base/logger';
import { privateBytes } from '../base/memory';
import { type Hosting, Launcher } from './launch';
import type { WorkerProcess } from './worker-process';

/** Bounds how many models one crash makes reload. */
const MODELS_PER_SHARED_HOST = 100;

/** How long a batch may hold up another model's, before it is moved to a process of its own. */
const PATIENCE_MS = 5000;

/** What a shared process may hold beyond the weights of its models, and the copies of them that an engine makes. */
const SLACK = { bytes: 96 * 2 ** 20, timesWeights: 3 };

export interface Death {
  readonly reason: string;
  /** Another model of its process was at fault, or none was. */
  readonly isBystander: boolean;
  /** It was ended because its CUDA was dead. */
  readonly hasLostCuda: boolean;
}

/** A model copy's place in a process. */
export interface Lease {
  readonly process: WorkerProcess;
  readonly copy: number;
  readonly spec: ModelSpec;
  readonly isShared: boolean;
  readonly deathListeners: ((death: Death) => void)[];
  /** Resolves once its memory is free. */
  release(): Promise<void>;
}

interface Host {
  readonly process: WorkerProcess;
  /** The device whose small models it takes. Absent for a process of one model. */
  readonly sharedOn?: string;
  readonly leases: Set<Lease>;
  isRecycled?: boolean;
}

/** All worker processes of the server. */
export class Hosts {
  private readonly hosts = new Set<Host>();
  /** The folders of the models that have crashed or stalled a shared process. */
  private readonly isolated = new Set<string>();
  private readonly launcher: Launcher;
  private lastCopy = 0;

  constructor(
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {
    this.launcher = new Launcher(settings.multiModel, log);
  }

  get processes(): WorkerProcess[] {
    return [...[...this.hosts].map((host) => host.process), ...this.launcher.spareProcesses];
  }

  lease(spec: ModelSpec, hosting: Hosting, modelLog: Logger): Lease {
    const isShared = hosting.shared && !this.isolated.has(spec.versionDirectory);
    const sharedOn = isShared ? `${spec.device.kind}:${spec.device.index}` : undefined;
    // Two copies of a model are there to run at once.
    const hasRoom = ({ process, leases }: Host) =>
      process.isAlive &&
      leases.size > 0 &&
      leases.size < MODELS_PER_SHARED_HOST &&
      ![...leases].some((lease) => lease.spec.versionDirectory === spec.versionDirectory);
    const host =
      [...this.hosts].find((candidate) => sharedOn && candidate.sharedOn === sharedOn && hasRoom(candidate)) ??
      this.start(spec, hosting, sharedOn, sharedOn ? this.log : modelLog);

    const lease: Lease = {
      process: host.process,
      copy: ++this.lastCopy,
      spec,
      isShared,
      deathListeners: [],
      release: () => this.release(host, lease),
    };
    host.leases.add(lease);
    return lease;
  }

  /** For a shutdown that cannot wait. */
  async killAll(): Promise<void> {
    const processes = [...this.launcher.close(), ...this.processes];
    for (const host of this.hosts) host.leases.clear();
    for (const each of processes) each.kill('was stopped with the server');
    await Promise.all(processes.map(({ ended }) => ended));
  }

  private async release(host: Host, lease: Lease): Promise<void> {
    const { process, leases } = host;
    if (!leases.delete(lease)) return;
    if (leases.size === 0) return process.stop();
    // On a GPU the libraries alone take more, and what counts there is the GPU's memory.
    if (lease.spec.device.kind === 'GPU') return;
    const weights = [...leases].reduce((sum, { spec }) => sum + spec.sizeBytes, 0);
    if (!process.isAlive || privateBytes(process) < SLACK.bytes + weights * SLACK.timesWeights) return;
    host.isRecycled = true;
    process.kill('was replaced, to give its memory back', true);
    await process.ended;
  }

  private start(spec: ModelSpec, hosting: Hosting, sharedOn: string | undefined, log: Logger): Host {
    const host: Host = { process: this.launcher.start(spec, hosting, log), sharedOn, leases: new Set() };
    host.process.patienceMs = Math.min(PATIENCE_MS, (this.settings.timeoutSeconds * 1000) / 4);
    this.hosts.add(host);
    void host.process.ended.then((reason) => {
      this.hosts.delete(host);
      const suspect = host.isRecycled ? undefined : host.process.suspect;
      for (const { copy, spec, deathListeners } of [...host.leases]) {
        if (sharedOn && copy === suspect) this.isolated.add(spec.versionDirectory);
        const isBystander = host.isRecycled === true || (suspect !== undefined && copy !== suspect);
        for (const listener of deathListeners) listener({ reason, isBystander, hasLostCuda: host.process.hasLostCuda });
      }
    });
    return host;
  }
}
