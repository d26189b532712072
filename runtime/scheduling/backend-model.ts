import { join } from 'node:path';
import { ServingError } from '../../core/base/errors';
import { megabytes, plural, quote } from '../../core/base/text';
import type { ModelConfig } from '../../core/config/types';
import { type Settings, variableOf } from '../../core/settings/settings';
import { Statistics } from '../metrics/statistics';
import { checkRequest, selectOutputs } from '../model/check-tensors';
import { Job } from '../model/job';
import { readLabels } from '../model/labels';
import type { Emit, Model, RequestContext } from '../model/model';
import { type PoolOptions, type StartedPool, startPool } from '../pool/start-pool';
import { isFree, type WorkerPool } from '../pool/worker-pool';
import type { ModelRequest } from '../tensors/inference';
import { Lease } from '../tensors/lease';
import { inOwnMemory, sizeOf } from '../tensors/tensor';
import { hasQueuePolicy } from './job-queue';
import { QueueScheduler } from './queue-scheduler';
import { SequenceInputs } from './sequence-inputs';
import { SequenceScheduler } from './sequence-scheduler';

const READINESS_INTERVAL_MS = 1000;

/** A model that runs on a backend. It connects a scheduler to a pool of workers, and limits the size of the queue. */
export class BackendModel implements Model {
  static async load(request: PoolOptions): Promise<BackendModel> {
    const started = await startPool(request);
    try {
      const model = new BackendModel(request, started);
      await model.checkReadiness();
      return model;
    } catch (error) {
      await started.pool.stop();
      throw error;
    }
  }

  readonly version: number;
  readonly config: ModelConfig;
  readonly isDecoupled: boolean;
  readonly mayBeCopied: boolean;
  readonly statistics = new Statistics();
  private readonly pool: WorkerPool;
  private readonly labels: ReadonlyMap<string, readonly string[]>;
  private readonly scheduler: { submit(job: Job): void };
  private readonly settings: Settings;
  /** The number and total size of the requests that are queued or running. */
  private readonly inFlight = { count: 0, bytes: 0 };
  private readinessTimer?: NodeJS.Timeout;
  private reportsNotReady = false;

  private constructor({ root, model, version, resources }: PoolOptions, started: StartedPool) {
    const { pool, config, limits } = started;
    const directory = join(root, model.directory);
    this.version = version.version;
    this.settings = resources.settings;
    this.config = config;
    this.pool = pool;
    this.isDecoupled = config.model_transaction_policy?.decoupled ?? false;
    // A queue policy sets limits and priorities for all of a model's requests, so it needs a single queue.
    this.mayBeCopied = started.mayBeCopied && !hasQueuePolicy(config.dynamic_batching);
    this.labels = readLabels(config, directory);
    const sequences = config.sequence_batching;
    const hasOwnBatches = config.dynamic_batching !== undefined && config.max_batch_size > 1;
    const mayGroup = this.settings.joinRequests && !hasOwnBatches;
    this.scheduler = sequences
      ? new SequenceScheduler(config, sequences, new SequenceInputs(config, sequences, directory), pool)
      : new QueueScheduler(config, pool, limits, mayGroup ? pool.runners[0]?.report.grouping : undefined);
    pool.onBatch = () => this.statistics.executions++;
    pool.onDeath = () => resources.metrics.restarts.inc({ model: config.name });
    this.statistics.countQueued = () =>
      pool.runners.reduce((queued, { activeJobs }) => Math.max(queued - activeJobs, 0), this.inFlight.count);
  }

  get concurrency(): number {
    return this.pool.slots.length;
  }

  get outage(): string | undefined {
    return this.pool.outage ?? (this.reportsNotReady ? 'its is_ready() does not return True' : undefined);
  }

  run(unchecked: ModelRequest, context: RequestContext, emit: Emit): Promise<void> {
    const { config, statistics, inFlight } = this;
    return new Promise((resolve, reject) => {
      const checked = checkRequest(config, unchecked);
      // A sequence keeps tensors from one request to the next, which is longer than any lease.
      const request = config.sequence_batching
        ? { ...checked, tensors: checked.tensors.map(inOwnMemory), lease: undefined }
        : checked;
      const inputs = new Lease();
      inputs.keep(request.tensors);
      const job = new Job(config, request, context, ({ tensors, parameters }) =>
        emit({ tensors: selectOutputs(config, request.outputs, tensors), parameters }),
      );
      const bytes = request.tensors.reduce((sum, tensor) => sum + sizeOf(tensor), 0);
      const refusal = this.refusalOf(bytes);
      inFlight.count++;
      inFlight.bytes += bytes;
      job.onEnd((error) => {
        inputs.release();
        inFlight.count--;
        inFlight.bytes -= bytes;
        statistics.record(job.rows, job.queuedAt, job.startedAt ?? job.queuedAt, error !== undefined);
        if (error) reject(error.within(`model ${quote(config.name)}`));
        else resolve();
      });
      if (refusal) job.end(refusal);
      else this.scheduler.submit(job);
    });
  }

  private refusalOf(moreBytes: number): ServingError | undefined {
    const [{ count, bytes }, { maxQueueSize, maxQueueMb }] = [this.inFlight, this.settings];
    const isFull = count >= maxQueueSize;
    if (!isFull && (count === 0 || bytes + moreBytes <= maxQueueMb * 2 ** 20)) return undefined;
    const limit = variableOf(isFull ? 'maxQueueSize' : 'maxQueueMb');
    return new ServingError(
      'QUEUE_REFUSED',
      `it has ${plural(count, 'request')} of ${megabytes(bytes)} already, and the limit is ${limit}; try again later`,
    );
  }

  labelsOf(output: string): readonly string[] {
    return this.labels.get(output) ?? [];
  }

  async stop(): Promise<void> {
    await this.pool.stop();
    clearTimeout(this.readinessTimer);
  }

  /**
   * Polls the model's own readiness check. Only idle workers are asked, so that a health check never waits for a batch.
   */
  private async checkReadiness(): Promise<void> {
    if (!this.pool.runners.some(({ report }) => report.checksReadiness) && !this.readinessTimer) return;
    const results = await Promise.all(this.pool.slots.filter(isFree).map(({ runner }) => runner.isReady()));
    if (results.length > 0) this.reportsNotReady = results.includes(false);
    if (this.pool.slots.length > 0)
      this.readinessTimer = setTimeout(() => this.checkReadiness(), READINESS_INTERVAL_MS).unref();
  }
}
