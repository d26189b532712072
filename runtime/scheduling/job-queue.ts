import { ServingError } from '../../core/base/errors';
import type { DynamicBatching, QueuePolicy } from '../../core/config/types';
import { LinkedList } from '../base/linked-list';
import { type Job, MAX_TIMER_MS } from '../model/job';

interface PriorityLevel {
  readonly priority: number;
  readonly waiting: LinkedList<Job>;
  /** The jobs that exceeded their queue timeout under the DELAY action. They run after the level's other jobs. */
  readonly delayed: LinkedList<Job>;
}

/** Whether the config limits the queue or orders it. A policy that sets nothing does not count. */
export function hasQueuePolicy(batching: DynamicBatching | undefined): boolean {
  const policy = batching?.default_queue_policy;
  const hasTimeout = policy?.default_timeout_microseconds || policy?.allow_timeout_override;
  return Boolean(policy?.max_queue_size || hasTimeout || batching?.priority_levels);
}

/** A model's waiting jobs, in the order that its priorities and queue policies give. */
export class JobQueue {
  /** The jobs that were sent to a worker and must run again. They come before all others. */
  private readonly requeued = new LinkedList<Job>();
  private readonly levels: PriorityLevel[] = [];

  constructor(private readonly batching: DynamicBatching | undefined) {}

  get size(): number {
    let size = this.requeued.size;
    for (const { waiting, delayed } of this.levels) size += waiting.size + delayed.size;
    return size;
  }

  get isLimited(): boolean {
    return hasQueuePolicy(this.batching);
  }

  requeue(job: Job): void {
    job.moveTo(this.requeued.append(job));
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
    const entry = level.waiting.append(job);
    const timer = policy && this.watchTimeout(job, level, policy);
    const remove = () => {
      clearTimeout(timer);
      entry.remove();
    };
    job.moveTo(timer ? { remove } : entry);
  }

  /** Returns the next jobs without removing them. A job leaves the queue when a worker takes it, or when it ends. */
  peek(count: number): Job[] {
    const jobs = this.requeued.toArray(count);
    for (const { waiting, delayed } of this.levels) delayed.toArray(count, waiting.toArray(count, jobs));
    return jobs;
  }

  private levelOf({ request }: Job): PriorityLevel {
    const priority =
      request.priority && request.priority <= (this.batching?.priority_levels ?? 0)
        ? request.priority
        : (this.batching?.default_priority_level ?? 0);
    const known = this.levels.find((level) => level.priority === priority);
    if (known) return known;
    const level = { priority, waiting: new LinkedList<Job>(), delayed: new LinkedList<Job>() };
    this.levels.push(level);
    this.levels.sort((a, b) => a.priority - b.priority);
    return level;
  }

  /** Starts the job's queue timeout, if it has one. A request's own timeout can only shorten the policy's. */
  private watchTimeout(job: Job, level: PriorityLevel, policy: QueuePolicy): NodeJS.Timeout | undefined {
    const requested = policy.allow_timeout_override ? job.request.timeoutMicroseconds : 0;
    const timeoutMs =
      Math.min(policy.default_timeout_microseconds || Number.POSITIVE_INFINITY, requested || Number.POSITIVE_INFINITY) /
      1000;
    if (timeoutMs > MAX_TIMER_MS) return undefined;
    return setTimeout(() => {
      if (policy.timeout_action === 'DELAY') job.moveTo(level.delayed.append(job));
      else
        job.end(
          new ServingError('QUEUE_REFUSED', `the request's queue timeout of ${timeoutMs} ms expired; try again later`),
        );
    }, timeoutMs);
  }
}
