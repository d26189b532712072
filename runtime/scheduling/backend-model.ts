import { join } from 'node:path';
import type { ModelConfig } from '../../core/config/types';
import { quote } from '../../core/text';
import type { ModelRequest } from '../tensors/inference';
import { checkRequest, selectOutputs } from './check-tensors';
import { Job } from './job';
import { readLabels } from './labels';
import type { Emit, Model, Trace } from './model';
import { QueueScheduler } from './queue-scheduler';
import { SequenceInputs } from './sequence-inputs';
import { SequenceScheduler } from './sequence-scheduler';
import { type PoolRequest, type StartedPool, startPool } from './start-pool';
import { Statistics } from './statistics';
import { isFree, type WorkerPool } from './worker-pool';

const READINESS_EVERY_MS = 1000;

/** A model that runs in workers. */
export class BackendModel implements Model {
  static async load(request: PoolRequest): Promise<BackendModel> {
    const started = await startPool(request);
    try {
      const model = new BackendModel(request.version.version, started, join(request.root, request.model.directory));
      await model.checkReadiness();
      return model;
    } catch (error) {
      await started.pool.stop();
      throw error;
    }
  }

  readonly config: ModelConfig;
  readonly isDecoupled: boolean;
  readonly statistics = new Statistics();
  private readonly pool: WorkerPool;
  private readonly labels: ReadonlyMap<string, readonly string[]>;
  private readonly scheduler: { submit(job: Job): void };
  private readinessTimer?: NodeJS.Timeout;
  private saysNotReady = false;

  private constructor(
    readonly version: number,
    { pool, config, mostWorkers }: StartedPool,
    directory: string,
  ) {
    this.config = config;
    this.pool = pool;
    this.isDecoupled = config.model_transaction_policy?.decoupled ?? false;
    this.labels = readLabels(config, directory);
    const sequences = config.sequence_batching;
    this.scheduler = sequences
      ? new SequenceScheduler(config, sequences, new SequenceInputs(config, sequences, directory), pool)
      : new QueueScheduler(config, pool, mostWorkers);
    pool.onBatch = () => this.statistics.executions++;
  }

  get concurrency(): number {
    return this.pool.slots.length;
  }

  get outage(): string | undefined {
    return this.pool.outage ?? (this.saysNotReady ? 'its is_ready() does not return True' : undefined);
  }

  async run(unchecked: ModelRequest, trace: Trace, emit: Emit): Promise<void> {
    const { config, statistics } = this;
    const request = checkRequest(config, unchecked);
    const job = new Job(config, request, trace, ({ tensors, parameters }) =>
      emit({ tensors: selectOutputs(config, request.outputs, tensors), parameters }),
    );
    await statistics.measure(job.rows, async () => {
      this.scheduler.submit(job);
      const error = await job.ended;
      if (error) throw error.within(`model ${quote(config.name)}`);
      return (job.startedAt ?? job.queuedAt) - job.queuedAt;
    });
  }

  labelsOf(output: string): readonly string[] {
    return this.labels.get(output) ?? [];
  }

  async stop(): Promise<void> {
    await this.pool.stop();
    clearTimeout(this.readinessTimer);
  }

  /** Asks the idle workers, since a busy one cannot answer and a health check must not wait for it. */
  private async checkReadiness(): Promise<void> {
    if (!this.pool.runners.some(({ report }) => report.checksReadiness) && !this.readinessTimer) return;
    const answers = await Promise.all(this.pool.slots.filter(isFree).map(({ runner }) => runner.worker.isReady()));
    if (answers.length > 0) this.saysNotReady = answers.includes(false);
    if (this.pool.slots.length > 0)
      this.readinessTimer = setTimeout(() => this.checkReadiness(), READINESS_EVERY_MS).unref();
  }
}
