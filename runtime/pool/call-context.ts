import type { Job } from '../model/job';
import type { Trace } from '../model/model';

/** A worker's call is made for all the jobs that it has, so it goes on as long as any of their callers waits. */
export class CallTrace implements Trace {
  deadline: number;
  private wasCancelled = false;

  /** `limitMs` is for a call that no request has caused. */
  constructor(
    readonly id: number,
    private readonly jobs: readonly Job[],
    limitMs: number,
  ) {
    this.deadline =
      jobs.length > 0 ? Math.max(...jobs.map(({ trace }) => trace.deadline)) : performance.now() + limitMs;
  }

  get isCancelled(): boolean {
    return this.wasCancelled || (this.jobs.every((job) => job.isOver) && this.jobs.some((job) => job.wasCancelled));
  }

  cancel(): void {
    this.wasCancelled = true;
  }
}
