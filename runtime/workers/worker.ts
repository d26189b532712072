import type { ModelConfig } from '../../core/config/types';
import { messageOf } from '../../core/errors';
import type { CallModel, ModelSpec } from '../backends/backend';
import type { Logger } from '../logger';
import type { ModelRequest, ModelResult } from '../tensors/inference';
import type { Hosting, Hosts, Lease } from './hosts';

const UNLOAD_LIMIT_MS = 10_000;

/** One loaded copy of a model. It runs one batch at a time, in a process that it may share with other models. */
export class Worker {
  static async start(hosts: Hosts, spec: ModelSpec, hosting: Hosting, log: Logger): Promise<Worker> {
    const lease = hosts.lease(spec, hosting, log);
    try {
      const before = lease.process.residentBytes;
      const reply = await lease.process.request({ kind: 'load', copy: lease.copy, spec });
      const costBytes = Math.max(lease.process.residentBytes - before, 1);
      return new Worker(lease, reply.config ?? spec.config, reply.openedGpu ?? false, costBytes, log);
    } catch (error) {
      await lease.release();
      throw error;
    }
  }

  private constructor(
    private readonly lease: Lease,
    /** With what the backend derived from the model. */
    readonly config: ModelConfig,
    readonly openedGpu: boolean,
    /** The memory that loading it took. */
    readonly costBytes: number,
    private readonly log: Logger,
  ) {}

  get pid(): number | undefined {
    return this.lease.process.pid;
  }

  get isAlive(): boolean {
    return this.lease.process.isAlive;
  }

  /** Calls back, with the reason, if its process ends while the worker is in use. */
  onDeath(listener: (reason: string) => void): void {
    this.lease.onDeath = listener;
  }

  /** A model cannot be interrupted, so one that runs past the limit loses its process. */
  async execute(
    parts: readonly ModelRequest[],
    callModel: CallModel,
    limitMs: number,
  ): Promise<readonly ModelResult[]> {
    const { process, copy } = this.lease;
    const watchdog = setTimeout(() => process.kill(`was stopped after running for ${limitMs / 1000} s`), limitMs);
    try {
      return (await process.request({ kind: 'execute', copy, parts }, callModel)).parts ?? [];
    } finally {
      clearTimeout(watchdog);
    }
  }

  async stop(): Promise<void> {
    const { process, copy } = this.lease;
    this.lease.onDeath = undefined;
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
