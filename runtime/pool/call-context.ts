import type { Job } from '../model/job';
import type { RequestContext } from '../model/model';

/**
 * The request context of a call from one model to another. The call may serve any of the calling worker's jobs, so it
 * has the latest of their deadlines, and is not cancelled while any of them is still active.
 */
export class CallContext implements RequestContext {
  deadline: number;
  private wasCancelled = false;

  /** `limitMs` is the timeout for a call that is made outside any request, such as during a load. */
  constructor(
    readonly id: number,
    private readonly jobs: readonly Job[],
    limitMs: number,
  ) {
    this.deadline =
      jobs.length > 0 ? Math.max(...jobs.map(({ context }) => context.deadline)) : performance.now() + limitMs;
  }

  get isCancelled(): boolean {
    return this.wasCancelled || (this.jobs.every((job) => job.hasEnded) && this.jobs.some((job) => job.wasCancelled));
  }

  cancel(): void {
    this.wasCancelled = true;
  }
}
