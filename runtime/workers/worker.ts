import { traitsOf } from '../../core/backends';
import { configFrom } from '../../core/config/parse';
import { completeConfig } from '../../core/config/signature';
import type { ModelConfig } from '../../core/config/types';
import { messageOf, ServingError } from '../../core/errors';
import type { ModelSpec } from '../backends/backend';
import { executeMerged } from '../backends/merged-batch';
import type { Logger } from '../base/logger';
import type { ProcessOptions } from './launch';
import type { KeyedRequest, Outcome } from './messages';
import type { MessageListener, WorkerProcess } from './worker-process';
import type { Death, WorkerProcesses } from './worker-processes';

const UNLOAD_LIMIT_MS = 10_000;

/** Below this for each request, joining a batch's rows costs the front less than sending them one by one. */
const JOINED_BELOW_BYTES = 8192;

export interface LoadReport {
  /** With what the backend derived from the model. */
  readonly config: ModelConfig;
  readonly openedGpu: boolean;
  readonly checksReadiness: boolean;
  /** The memory that loading it took. */
  readonly costBytes: number;
}

/** One copy of a model, in a process that it may share with other models. It runs one batch at a time, in order. */
export class Worker {
  private static lastId = 0;

  /** Commands carry this id, so that a shared process knows which of its workers each is for. */
  readonly id = ++Worker.lastId;
  private readonly process: WorkerProcess;
  private readonly deathListeners: ((death: Death) => void)[] = [];
  /** An engine in Python leaves it to us to join a batch's rows and to share out the answer. */
  private readonly takesOneRequest: boolean;
  private readonly isEngine: boolean;
  private isLoaded = false;
  /** How long its recent batches took. */
  meanMs = Number.POSITIVE_INFINITY;
  /** How long all its batches took. */
  workedMs = 0;

  constructor(
    private readonly processes: WorkerProcesses,
    readonly spec: ModelSpec,
    options: ProcessOptions,
    listener: MessageListener,
    private readonly log: Logger,
  ) {
    this.process = processes.assign(this, options, log);
    const { isEngine, python, takesBodies } = traitsOf(spec.backend);
    this.isEngine = Boolean(isEngine && !takesBodies);
    this.takesOneRequest = this.isEngine && Boolean(python);
    // Only users' code sends messages, and that never shares a process.
    if (!options.mayShare) this.process.onMessage = listener;
  }

  get pid(): number | undefined {
    return this.process.pid;
  }

  get isAlive(): boolean {
    return this.process.isAlive;
  }

  /** Calls back if its process ends while the worker is in use. */
  onDeath(listener: (death: Death) => void): void {
    this.deathListeners.push(listener);
  }

  reportDeath(death: Death): void {
    for (const listener of this.deathListeners) listener(death);
  }

  async load(limitMs: number): Promise<LoadReport> {
    const { process, id: copy } = this;
    const before = process.residentBytes;
    const reply = await process.request({ kind: 'load', copy, spec: this.spec }, limitMs);
    this.isLoaded = true;
    const { signature, openedGpu = false, checksReadiness = false } = reply;
    const given = reply.config ? configFrom(reply.config) : this.spec.config;
    const config = signature ? completeConfig(given, signature) : given;
    return { config, openedGpu, checksReadiness, costBytes: Math.max(process.residentBytes - before, 1) };
  }

  /** Ends a load that is no longer wanted. A small model in a shared process is left to finish. */
  abandon(): void {
    if (!this.processes.isShared(this.process)) this.process.kill('was stopped as it loaded');
  }

  /** `isAhead` sends it while an earlier batch is still running. */
  execute(parts: readonly KeyedRequest[], limitMs: number, isAhead: boolean): Promise<readonly Outcome[]> {
    const isSmall = () => parts[0]?.tensors.every(({ bytes }) => bytes.length < JOINED_BELOW_BYTES);
    if (!(this.takesOneRequest || (this.isEngine && parts.length > 1 && isSmall())))
      return this.executeParts(parts, limitMs, isAhead);
    return executeMerged(parts, async (tensors, outputs) => {
      const [outcome] = await this.executeParts([{ key: 0, tensors, outputs, parameters: {} }], limitMs, isAhead);
      if (outcome?.error) throw ServingError.fromData(outcome.error);
      return [...(outcome?.tensors ?? [])];
    });
  }

  private async executeParts(
    parts: readonly KeyedRequest[],
    limitMs: number,
    isAhead: boolean,
  ): Promise<readonly Outcome[]> {
    const { process, id: copy } = this;
    const reply = await process.request({ kind: 'execute', copy, parts }, limitMs, isAhead);
    const ms = (reply.microseconds ?? 0) / 1000;
    this.workedMs += ms;
    this.meanMs = Number.isFinite(this.meanMs) ? this.meanMs + (ms - this.meanMs) / 8 : ms;
    return reply.parts ?? [];
  }

  isBrisk(now: number): boolean {
    return this.process.isBrisk(now);
  }

  /** Starts the time limit anew, for a model that is streaming answers. */
  noteProgress(): void {
    this.process.noteProgress();
  }

  /** Runs the model's own readiness check. */
  async isReady(limitMs: number): Promise<boolean> {
    const { process, id: copy } = this;
    return process.request({ kind: 'ready', copy }, limitMs).then(
      (reply) => reply.value === true,
      () => false,
    );
  }

  async stop(): Promise<void> {
    const { process, id: copy } = this;
    this.deathListeners.length = 0;
    if (process.isAlive && this.isLoaded) {
      await process
        .request({ kind: 'unload', copy }, UNLOAD_LIMIT_MS)
        .catch((error) => this.log.warn(`unloading failed: ${messageOf(error)}`));
    }
    await this.processes.release(this, process);
  }
}
