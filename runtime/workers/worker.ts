import { configFrom } from '../../core/config/parse';
import type { ModelConfig } from '../../core/config/types';
import { messageOf } from '../../core/errors';
import type { ModelSpec } from '../backends/backend';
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
  private watchdog?: NodeJS.Timeout;

  constructor(
    hosts: Hosts,
    private readonly spec: ModelSpec,
    hosting: Hosting,
    listener: MessageListener,
    private readonly log: Logger,
  ) {
    this.lease = hosts.lease(spec, hosting, log);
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
    const reply = await process.request({ kind: 'load', copy, spec: this.spec }).catch(async (error: unknown) => {
      await this.lease.release();
      throw error;
    });
    const { openedGpu = false, checksReadiness = false } = reply;
    const config = reply.config ? configFrom(reply.config) : this.spec.config;
    return { config, openedGpu, checksReadiness, costBytes: Math.max(process.residentBytes - before, 1) };
  }

  /** A model cannot be interrupted, so one that runs past the limit loses its process. */
  async execute(parts: readonly KeyedRequest[], limitMs: number): Promise<readonly Outcome[]> {
    const { process, copy } = this.lease;
    this.watchdog = setTimeout(() => process.kill(`was stopped after running for ${limitMs / 1000} s`), limitMs);
    try {
      return (await process.request({ kind: 'execute', copy, parts })).parts ?? [];
    } finally {
      clearTimeout(this.watchdog);
      this.watchdog = undefined;
    }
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
