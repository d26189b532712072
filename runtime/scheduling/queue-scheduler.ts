import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { decideBatch } from './batching';
import type { Job } from './job';
import { JobQueue } from './job-queue';
import type { WorkerPool } from './worker-pool';

/** Requests that have found every worker busy for this long are a reason to add one. */
const GROW_AFTER_MS = 100;

/** One queue that feeds a model's workers: in batches if its config asks for them, else a request at a time. */
export class QueueScheduler {
  private readonly queue: JobQueue;
  private batchTimer?: NodeJS.Timeout;
  private growthTimer?: NodeJS.Timeout;

  constructor(
    private readonly config: ModelConfig,
    private readonly pool: WorkerPool,
    private readonly mostWorkers: number,
  ) {
    this.queue = new JobQueue(config.dynamic_batching);
    pool.onChange = () => this.dispatch();
  }

  submit(job: Job): void {
    this.queue.add(job);
    this.dispatch();
  }

  private dispatch(): void {
    clearTimeout(this.batchTimer);
    while (this.queue.size > 0) {
      const slot = this.pool.findIdle();
      if (!slot) {
        this.waitForWorker();
        return;
      }
      const { dynamic_batching: timing, max_batch_size: maxRows } = this.config;
      const decision =
        timing && maxRows > 0 ? decideBatch(this.queue, maxRows, timing, performance.now()) : { take: 1 };
      if ('waitMs' in decision) {
        this.batchTimer = setTimeout(() => this.dispatch(), decision.waitMs);
        break;
      }
      this.pool.run(slot, this.queue.take(decision.take));
    }
    if (this.growthTimer && this.pool.findIdle()) {
      clearTimeout(this.growthTimer);
      this.growthTimer = undefined;
    }
  }

  private waitForWorker(): void {
    const { outage } = this.pool;
    if (outage) {
      for (const job of this.queue.take(this.queue.size)) job.end(new ServingError('MODEL_UNAVAILABLE', outage));
    } else if (!this.growthTimer && this.pool.slots.length < this.mostWorkers) {
      this.growthTimer = setTimeout(() => {
        this.growthTimer = undefined;
        this.pool.grow(this.mostWorkers);
        this.dispatch();
      }, GROW_AFTER_MS);
    }
  }
}
