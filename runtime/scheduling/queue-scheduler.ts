import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import type { Job } from '../model/job';
import type { Growth, WorkerPool } from '../pool/worker-pool';
import { decideBatch } from './batching';
import { JobQueue } from './job-queue';

/** Requests that have found every worker busy for this long are a reason to add one. */
const GROW_AFTER_MS = 100;

/** One queue that feeds a model's workers: in batches if its config asks for them, else a request at a time. */
export class QueueScheduler {
  private readonly queue: JobQueue;
  /** A batch that waits can still grow, and a policy or a stream needs each request to stay in the queue until its turn. */
  private readonly sendsAhead: boolean;
  private isDispatchDue = false;
  private batchTimer?: NodeJS.Timeout;
  private growthTimer?: NodeJS.Timeout;

  constructor(
    private readonly config: ModelConfig,
    private readonly pool: WorkerPool,
    private readonly growth: Growth,
  ) {
    this.queue = new JobQueue(config.dynamic_batching);
    this.sendsAhead = !config.dynamic_batching && !config.model_transaction_policy?.decoupled;
    pool.onChange = () => this.dispatchSoon();
    pool.onReturned = (job) => this.queue.putBack(job);
  }

  submit(job: Job): void {
    // A limit on the queue counts only the requests that no worker is free for.
    if (this.queue.isLimited) this.dispatch();
    this.queue.add(job);
    this.dispatchSoon();
  }

  /** After all that has arrived is read, so that it leaves in one write with no timer. */
  private dispatchSoon(): void {
    if (this.isDispatchDue) return;
    this.isDispatchDue = true;
    setImmediate(() => {
      this.isDispatchDue = false;
      this.dispatch();
    });
  }

  private dispatch(): void {
    clearTimeout(this.batchTimer);
    const { dynamic_batching: timing, max_batch_size: maxRows } = this.config;
    const now = performance.now();
    while (this.queue.size > 0) {
      const idle = this.pool.findIdle();
      if (!idle) this.waitForWorker();
      const slot = idle ?? (this.sendsAhead ? this.pool.findSoonIdle(now) : undefined);
      if (!slot) return;
      // One more than a batch can hold shows whether the batch could still grow.
      const head = this.queue.first(timing && maxRows > 0 ? maxRows + 1 : 1);
      const decision = timing && maxRows > 0 ? decideBatch(head, maxRows, timing, now) : { take: 1 };
      if ('waitMs' in decision) {
        this.batchTimer = setTimeout(() => this.dispatch(), decision.waitMs);
        break;
      }
      const wanted = head.filter((job, index) => index < decision.take && !job.endIfUnwanted(now));
      if (wanted.length > 0) this.pool.run(slot, wanted);
    }
    if (this.growthTimer && this.pool.findIdle()) {
      clearTimeout(this.growthTimer);
      this.growthTimer = undefined;
    }
  }

  private waitForWorker(): void {
    const { outage } = this.pool;
    if (outage && this.pool.runners.length === 0) {
      for (const job of this.queue.first(this.queue.size)) job.end(new ServingError('MODEL_UNAVAILABLE', outage));
    } else if (!this.growthTimer && this.pool.mayGrow(this.growth)) {
      this.growthTimer = setTimeout(() => {
        this.growthTimer = undefined;
        this.pool.grow(this.growth);
        this.dispatch();
      }, GROW_AFTER_MS);
    }
  }
}
