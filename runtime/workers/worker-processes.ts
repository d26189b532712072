import type { Settings } from '../../core/settings/settings';
import type { ModelSpec } from '../backends/backend';
import type { Logger } from '../base/logger';
import { privateBytes } from '../base/memory';
import { Launcher, type ProcessOptions } from './launch';
import type { ProcessServices, WorkerProcess } from './worker-process';

/** This bounds the number of models that must be reloaded after one crash. */
const MAX_WORKERS_PER_PROCESS = 100;

/** A model whose batch blocks another model for longer than this is moved to a process of its own. */
const MAX_BLOCKING_MS = 5000;

/** A shared process is restarted if an unload leaves it with more memory than this base plus a multiple of its weights. */
const MEMORY_ALLOWANCE = { baseBytes: 96 * 2 ** 20, timesWeights: 3 };

/** Describes how a worker died, so that its pool can decide whether the death counts against the model. */
export interface Death {
  readonly reason: string;
  /** True if another model in the same process was at fault, or if none was. */
  readonly isBystander: boolean;
}

/** The part of a `Worker` that is needed to choose a process for it, and to tell it when that process ends. */
interface AssignedWorker {
  readonly id: number;
  readonly spec: ModelSpec;
  reportDeath(death: Death): void;
}

interface ProcessState {
  /** The device whose small models may share the process. It is absent if the process is dedicated to one worker. */
  readonly sharedOn?: string;
  readonly workers: Set<AssignedWorker>;
  /** True once the process has been killed to free its memory, which is no model's fault. */
  isRecycled?: boolean;
  /** True once a shared process has been told to finish its commands and end. */
  isRetiring?: boolean;
}

/** Tracks all worker processes of the server, and decides which workers share one. */
export class WorkerProcesses {
  private readonly running = new Map<WorkerProcess, ProcessState>();
  /** The version folders of the models that have crashed or stalled a shared process, and so may no longer share. */
  private readonly isolated = new Set<string>();
  private readonly launcher: Launcher;

  constructor(
    private readonly settings: Settings,
    private readonly log: Logger,
    readonly services: ProcessServices,
  ) {
    this.launcher = new Launcher(settings.multiModel, log, services);
  }

  /** Lists every process, including the spares, since those use memory too. */
  get all(): WorkerProcess[] {
    return [...this.running.keys(), ...this.launcher.spareProcesses];
  }

  get hasUnreadBytes(): boolean {
    return this.all.some(({ unreadBytes }) => unreadBytes > 0);
  }

  /** Puts a worker in a shared process that has room for it, or else in a new process. */
  assign(worker: AssignedWorker, options: ProcessOptions, modelLog: Logger): WorkerProcess {
    const sharedOn = this.sharedDeviceOf(worker.spec, options);
    const [process, { workers }] =
      this.findRoom(worker.spec, options) ?? this.start(worker.spec, options, sharedOn, sharedOn ? this.log : modelLog);
    workers.add(worker);
    return process;
  }

  /** Adds a forked process to the options, if the model's workers can be forked. */
  async withFork(spec: ModelSpec, options: ProcessOptions): Promise<ProcessOptions> {
    return { ...options, forked: await this.launcher.fork(spec, options) };
  }

  needsNewProcess(spec: ModelSpec, options: ProcessOptions): boolean {
    return this.findRoom(spec, options) === undefined;
  }

  isShared(process: WorkerProcess): boolean {
    return this.running.get(process)?.sharedOn !== undefined;
  }

  /** Takes a worker out of its process, and resolves once the worker's memory is free. */
  async release(worker: AssignedWorker, process: WorkerProcess): Promise<void> {
    const state = this.running.get(process);
    if (!state?.workers.delete(worker)) return;
    if (state.workers.size === 0) return process.stop();
    // On a GPU the libraries alone exceed the allowance, and it is the GPU's memory that limits the number of models.
    if (worker.spec.device.kind === 'GPU') return;
    const weightBytes = [...state.workers].reduce((sum, { spec }) => sum + spec.sizeBytes, 0);
    const allowedBytes = MEMORY_ALLOWANCE.baseBytes + weightBytes * MEMORY_ALLOWANCE.timesWeights;
    if (!process.isAlive || privateBytes(process) < allowedBytes) return;
    state.isRecycled = true;
    process.kill('was replaced, to give its memory back', true);
    await process.ended;
  }

  /** Replaces a process once it has finished its commands. If models share it, none of them is blamed. */
  retire(process: WorkerProcess, reason: string): void {
    const state = this.running.get(process);
    if (state?.sharedOn && process.takesWork) {
      state.isRetiring = true;
      this.log.warn({ pid: process.pid }, `a process that small models share ${reason}`);
    }
    process.retire(reason);
  }

  /** Kills every process without unloading its models, for a shutdown that cannot wait any longer. */
  async killAll(): Promise<void> {
    const processes = [...this.launcher.close(), ...this.all];
    for (const { workers } of this.running.values()) workers.clear();
    for (const each of processes) each.kill('was stopped with the server');
    await Promise.all(processes.map(({ ended }) => ended));
  }

  private sharedDeviceOf({ device, versionDirectory }: ModelSpec, { mayShare }: ProcessOptions): string | undefined {
    return mayShare && !this.isolated.has(versionDirectory) ? `${device.kind}:${device.index}` : undefined;
  }

  private findRoom(spec: ModelSpec, options: ProcessOptions): [WorkerProcess, ProcessState] | undefined {
    const device = this.sharedDeviceOf(spec, options);
    if (!device) return undefined;
    // A model has several workers so that they can run in parallel, which they could not in one process.
    return [...this.running].find(
      ([process, { sharedOn, workers }]) =>
        sharedOn === device &&
        process.takesWork &&
        workers.size > 0 &&
        workers.size < MAX_WORKERS_PER_PROCESS &&
        ![...workers].some((other) => other.spec.versionDirectory === spec.versionDirectory),
    );
  }

  private start(
    spec: ModelSpec,
    options: ProcessOptions,
    sharedOn: string | undefined,
    log: Logger,
  ): [WorkerProcess, ProcessState] {
    const process = this.launcher.start(spec, options, log);
    const state: ProcessState = { sharedOn, workers: new Set() };
    process.maxBlockingMs = Math.min(MAX_BLOCKING_MS, (this.settings.timeoutSeconds * 1000) / 4);
    this.running.set(process, state);
    void process.ended.then((reason) => {
      this.running.delete(process);
      const isBlameless = state.isRecycled === true || (state.isRetiring === true && process.suspectId === undefined);
      const suspectId = isBlameless ? undefined : process.suspectId;
      for (const worker of [...state.workers]) {
        if (sharedOn && worker.id === suspectId) this.isolated.add(worker.spec.versionDirectory);
        const isBystander = isBlameless || (suspectId !== undefined && worker.id !== suspectId);
        worker.reportDeath({ reason, isBystander });
      }
    });
    return [process, state];
  }
}
