import type { DynamicBatching, QueuePolicy } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { Line } from '../base/linked-list';
import { type Job, MAX_TIMER_MS } from '../model/job';

interface Level {
  readonly priority: number;
  readonly waiting: Line<Job>;
  /** Jobs that ran past their queue timeout under DELAY. They go behind the others. */
  readonly delayed: Line<Job>;
}

/** A model's waiting jobs, in the order that its priorities and queue policies give. */
export class JobQueue {
  /** Those that a worker had and did not run. They go first. */
  private readonly returned = new Line<Job>();
  private readonly levels: Level[] = [];

  constructor(private readonly batching: DynamicBatching | undefined) {}

  get size(): number {
    let size = this.returned.size;
    for (const { waiting, delayed } of this.levels) size += waiting.size + delayed.size;
    return size;
  }

  get isLimited(): boolean {
    return this.batching?.default_queue_policy !== undefined || (this.batching?.priority_levels ?? 0) > 0;
  }

  putBack(job: Job): void {
    job.moveTo(this.returned.join(job));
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
    const place = level.waiting.join(job);
    const timer = policy && this.watchTimeout(job, level, policy);
    const leave = () => {
      clearTimeout(timer);
      place.leave();
    };
    job.moveTo(timer ? { leave } : place);
  }

  /** The jobs at its head. Each leaves the queue when a worker takes it, or when it ends. */
  first(count: number): Job[] {
    const jobs = this.returned.list(count);
    for (const { waiting, delayed } of this.levels) delayed.list(count, waiting.list(count, jobs));
    return jobs;
  }

  private levelOf({ request }: Job): Level {
    const priority =
      request.priority && request.priority <= (this.batching?.priority_levels ?? 0)
        ? request.priority
        : (this.batching?.default_priority_level ?? 0);
    const known = this.levels.find((level) => level.priority === priority);
    if (known) return known;
    const level = { priority, waiting: new Line<Job>(), delayed: new Line<Job>() };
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
      if (policy.timeout_action === 'DELAY') job.moveTo(level.delayed.join(job));
      else
        job.end(
          new ServingError('QUEUE_REFUSED', `the request's queue timeout of ${timeoutMs} ms expired; try again later`),
        );
    }, timeoutMs);
  }
}
