import { traitsOf } from '../../core/backends';
import { configFrom } from '../../core/config/parse';
import { completeConfig } from '../../core/config/signature';
import type { ModelConfig } from '../../core/config/types';
import { messageOf, ServingError } from '../../core/errors';
import type { ModelSpec } from '../backends/backend';
import { executeMerged } from '../backends/merged-batch';
import type { Logger } from '../logger';
import type { Hosting, Hosts, Lease } from './hosts';
import type { KeyedRequest, Outcome } from './messages';
import type { MessageListener } from './worker-process';

const UNLOAD_LIMIT_MS = 10_000;

export interface LoadReport {
  /** With what the backend derived from the model. */
  readonly config: ModelConfig;
  readonly openedGpu: boolean;
  readonly checksReadiness: boolean;
  /** The memory that loading it took. */
  readonly costBytes: number;
}

/** One copy of a model, in a process that it may share with other models. It runs one batch at a time. */
export class Worker {
  private readonly lease: Lease;
  /** An engine in Python leaves it to us to join a batch's rows and to share out the answer. */
  private readonly takesOneRequest: boolean;
  private watchdog?: NodeJS.Timeout;

  constructor(
    hosts: Hosts,
    private readonly spec: ModelSpec,
    hosting: Hosting,
    listener: MessageListener,
    private readonly log: Logger,
  ) {
    this.lease = hosts.lease(spec, hosting, log);
    const { isEngine, python, takesBodies } = traitsOf(spec.backend);
    this.takesOneRequest = Boolean(isEngine && python && !takesBodies);
    // Only users' code sends messages, and that never shares a process.
    if (!hosting.shared) this.lease.process.onMessage = listener;
  }

  get pid(): number | undefined {
    return this.lease.process.pid;
  }

  get isAlive(): boolean {
    return this.lease.process.isAlive;
  }

  /** Calls back, with the reason, if its process ends while the worker is in use. */
  onDeath(listener: (reason: string) => void): void {
    this.lease.deathListeners.push(listener);
  }

  async load(): Promise<LoadReport> {
    const { process, copy } = this.lease;
    const before = process.residentBytes;
    try {
      const reply = await process.request({ kind: 'load', copy, spec: this.spec });
      const { signature, openedGpu = false, checksReadiness = false } = reply;
      const given = reply.config ? configFrom(reply.config) : this.spec.config;
      const config = signature ? completeConfig(given, signature) : given;
      return { config, openedGpu, checksReadiness, costBytes: Math.max(process.residentBytes - before, 1) };
    } catch (error) {
      await this.lease.release();
      throw error;
    }
  }

  /** A model cannot be interrupted, so one that runs past the limit loses its process. */
  async execute(parts: readonly KeyedRequest[], limitMs: number): Promise<readonly Outcome[]> {
    const { process } = this.lease;
    this.watchdog = setTimeout(() => process.kill(`was stopped after running for ${limitMs / 1000} s`), limitMs);
    try {
      return await (this.takesOneRequest ? this.executeJoined(parts) : this.executeParts(parts));
    } finally {
      clearTimeout(this.watchdog);
      this.watchdog = undefined;
    }
  }

  private async executeParts(parts: readonly KeyedRequest[]): Promise<readonly Outcome[]> {
    const { process, copy } = this.lease;
    return (await process.request({ kind: 'execute', copy, parts })).parts ?? [];
  }

  private executeJoined(parts: readonly KeyedRequest[]): Promise<Outcome[]> {
    return executeMerged(parts, async (tensors, outputs) => {
      const [outcome] = await this.executeParts([{ key: 0, tensors, outputs, parameters: {} }]);
      if (outcome?.error) throw ServingError.fromData(outcome.error);
      return [...(outcome?.tensors ?? [])];
    });
  }

  /** Starts the time limit anew, for a model that is streaming answers. */
  noteProgress(): void {
    this.watchdog?.refresh();
  }

  /** Runs the model's own readiness check. */
  async isReady(): Promise<boolean> {
    const { process, copy } = this.lease;
    return process.request({ kind: 'ready', copy }).then(
      (reply) => reply.value === true,
      () => false,
    );
  }

  async stop(): Promise<void> {
    const { process, copy } = this.lease;
    this.lease.deathListeners.length = 0;
    if (process.isAlive) {
      const watchdog = setTimeout(() => process.kill('took too long to unload'), UNLOAD_LIMIT_MS);
      await process
        .request({ kind: 'unload', copy })
        .catch((error) => this.log.warn(`unloading failed: ${messageOf(error)}`));
      clearTimeout(watchdog);
    }
    await this.lease.release();
  }
}
