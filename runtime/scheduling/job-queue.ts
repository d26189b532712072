import type { DynamicBatching, QueuePolicy } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { type Holder, type Job, MAX_TIMER_MS } from './job';

/** Sets keep their order, and let a job leave from the middle. */
interface Level {
  readonly priority: number;
  readonly waiting: Set<Job>;
  /** Jobs that ran past their queue timeout under DELAY. They go behind the others. */
  readonly delayed: Set<Job>;
}

/** A model's waiting jobs, in the order that its priorities and queue policies give. */
export class JobQueue implements Holder {
  /** Those that a worker had and did not run. They go first. */
  private readonly returned = new Set<Job>();
  private readonly levels: Level[] = [];
  private readonly places = new Map<Job, { readonly level: Level; readonly timer?: NodeJS.Timeout }>();

  constructor(private readonly batching: DynamicBatching | undefined) {}

  get size(): number {
    return this.places.size + this.returned.size;
  }

  get isLimited(): boolean {
    return this.batching?.default_queue_policy !== undefined || (this.batching?.priority_levels ?? 0) > 0;
  }

  putBack(job: Job): void {
    job.holder = this;
    this.returned.add(job);
  }

  /** Queues the job, or ends it if its queue is full. */
  add(job: Job): void {
    const level = this.levelOf(job);
    const policy = this.batching?.priority_queue_policy[level.priority] ?? this.batching?.default_queue_policy;
    if (policy?.max_queue_size && level.waiting.size + level.delayed.size >= policy.max_queue_size) {
      job.end(
        new ServingError(
          'QUEUE_REFUSED',
          `its queue has reached its max_queue_size of ${policy.max_queue_size}; try again later`,
        ),
      );
      return;
    }
    level.waiting.add(job);
    this.places.set(job, { level, timer: policy && this.watchTimeout(job, level, policy) });
    job.holder = this;
  }

  /** Removes and returns the first jobs. */
  take(count: number): Job[] {
    const jobs: Job[] = [];
    for (const job of this) {
      this.release(job);
      if (jobs.push(job) === count) break;
    }
    return jobs;
  }

  *[Symbol.iterator](): Generator<Job> {
    if (this.returned.size > 0) yield* this.returned;
    for (const { waiting, delayed } of this.levels) {
      yield* waiting;
      if (delayed.size > 0) yield* delayed;
    }
  }

  release(job: Job): void {
    const place = this.places.get(job);
    if (!place) {
      this.returned.delete(job);
      return;
    }
    clearTimeout(place.timer);
    place.level.waiting.delete(job);
    place.level.delayed.delete(job);
    this.places.delete(job);
  }

  private levelOf({ request }: Job): Level {
    const { priority_levels = 0, default_priority_level = 0 } = this.batching ?? {};
    const priority =
      request.priority && request.priority <= priority_levels ? request.priority : default_priority_level;
    const known = this.levels.find((level) => level.priority === priority);
    if (known) return known;
    const level = { priority, waiting: new Set<Job>(), delayed: new Set<Job>() };
    this.levels.push(level);
    this.levels.sort((a, b) => a.priority - b.priority);
    return level;
  }

  /** A request's own timeout can only shorten the policy's. */
  private watchTimeout(job: Job, level: Level, policy: QueuePolicy): NodeJS.Timeout | undefined {
    const requested = policy.allow_timeout_override ? job.request.timeoutMicroseconds : 0;
    const timeoutMs =
      Math.min(policy.default_timeout_microseconds || Number.POSITIVE_INFINITY, requested || Number.POSITIVE_INFINITY) /
      1000;
    if (timeoutMs > MAX_TIMER_MS) return undefined;
    return setTimeout(() => {
      level.waiting.delete(job);
      if (policy.timeout_action === 'DELAY') level.delayed.add(job);
      else
        job.end(
          new ServingError('QUEUE_REFUSED', `the request's queue timeout of ${timeoutMs} ms expired; try again later`),
        );
    }, timeoutMs);
  }
}
