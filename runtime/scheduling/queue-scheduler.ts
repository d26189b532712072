import { ServingError } from '../../core/base/errors';
import type { ModelConfig } from '../../core/config/types';
import type { Grouping } from '../backends/backend';
import { oncePerTurn } from '../base/turns';
import type { Job } from '../model/job';
import { isFree, type ScalingLimits, type Slot, type WorkerPool } from '../pool/worker-pool';
import { type BatchDecision, decideBatch } from './batching';
import { decideGroup, MAX_GROUP_SIZE } from './grouping';
import { JobQueue } from './job-queue';

/** A worker is added when requests have found every worker busy for this long. */
const SCALE_UP_AFTER_MS = 100;

/**
 * Feeds a model's workers from one queue: with dynamic batching if the config asks for it, in groups if the model
 * gains from those, or else one request at a time.
 */
export class QueueScheduler {
  private readonly queue: JobQueue;
  /**
   * Prefetching is off with dynamic batching or grouping, because a queued batch can still grow and queue policies apply only to
   * queued requests. It is also off for a decoupled model, whose requests must wait for an idle worker.
   */
  private readonly prefetches: boolean;
  /** Dispatches after the pending I/O has been read, so that requests which arrive together share a batch or a write. */
  private readonly dispatchSoon = oncePerTurn(() => this.dispatch());
  private batchTimer?: NodeJS.Timeout;
  private scaleUpTimer?: NodeJS.Timeout;

  constructor(
    private readonly config: ModelConfig,
    private readonly pool: WorkerPool,
    private readonly limits: ScalingLimits,
    private readonly grouping: Grouping | undefined,
  ) {
    this.queue = new JobQueue(config.dynamic_batching);
    this.prefetches = !config.dynamic_batching && !grouping && !config.model_transaction_policy?.decoupled;
    pool.onChange = () => this.dispatchSoon();
    pool.onRequeue = (job) => this.queue.requeue(job);
  }

  submit(job: Job): void {
    // Idle workers are fed first, because the queue's size limit counts only the requests that no worker is free for.
    if (this.queue.isLimited) this.dispatch();
    this.queue.add(job);
    this.dispatchSoon();
  }

  private dispatch(): void {
    clearTimeout(this.batchTimer);
    const now = performance.now();
    while (this.queue.size > 0) {
      const idle = this.pool.findIdle();
      if (!idle) this.waitForWorker();
      const slot = idle ?? (this.prefetches ? this.pool.findForPrefetch(now) : undefined);
      if (!slot) return;
      const [head, decision] = this.nextBatch(slot, now);
      if ('waitMs' in decision) {
        this.batchTimer = setTimeout(() => this.dispatch(), decision.waitMs);
        break;
      }
      const due = head.filter((job, index) => index < decision.take && !job.endIfInterrupted(now));
      const batch = this.pool.fatalInputs.screen(due, now);
      if (batch.length > 0) this.pool.run(slot, batch);
      // A group empties the queue, so its size is the only sign that requests had to wait.
      if (this.grouping && batch.length > 1) this.growIfBusy();
    }
    if (this.scaleUpTimer && !this.grouping && this.pool.findIdle()) {
      clearTimeout(this.scaleUpTimer);
      this.scaleUpTimer = undefined;
    }
  }

  private nextBatch({ runner, lastUsed }: Slot, now: number): [head: Job[], BatchDecision] {
    const { dynamic_batching: timing, max_batch_size: maxRows } = this.config;
    if (this.grouping && runner) {
      const head = this.queue.peek(MAX_GROUP_SIZE);
      const idle = { ms: now - lastUsed, workers: this.pool.slots.filter(isFree).length };
      return [head, decideGroup(head, this.grouping, runner.worker, idle)];
    }
    if (!timing || maxRows === 0) return [this.queue.peek(1), { take: 1 }];
    // Peeking at one job more than a batch can hold shows whether the batch could still grow.
    const head = this.queue.peek(maxRows + 1);
    return [head, decideBatch(head, maxRows, timing, now)];
  }

  private waitForWorker(): void {
    const { outage } = this.pool;
    if (outage && this.pool.runners.length === 0) {
      for (const job of this.queue.peek(this.queue.size)) job.end(new ServingError('MODEL_UNAVAILABLE', outage));
    } else this.growIfBusy();
  }

  private growIfBusy(): void {
    if (this.scaleUpTimer || !this.pool.mayGrow(this.limits)) return;
    const [busyBefore, startedAt] = [this.pool.busyMs, performance.now()];
    this.scaleUpTimer = setTimeout(() => {
      this.scaleUpTimer = undefined;
      const busyShare = Math.max(this.pool.busyMs - busyBefore, 0) / (performance.now() - startedAt);
      if (busyShare >= this.limits.minBusyShare) this.pool.grow(this.limits);
      this.dispatch();
    }, SCALE_UP_AFTER_MS);
  }
}
