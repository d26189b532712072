import { Line, type Place } from './linked-list';

/** Checks many short-lived things now and then, which costs far less than a timer for each. */
export class Sweeper<T> {
  private readonly items = new Line<T>();
  private timer?: NodeJS.Timeout;

  /** `check` runs once all that had arrived by `now` has been read, so a stall of ours is blamed on nobody else. */
  constructor(
    private readonly check: (item: T, now: number) => void,
    private readonly everyMs = 50,
  ) {}

  /** An item that leaves during a sweep may be checked once more. */
  add(item: T): Place {
    this.timer ??= setInterval(() => setImmediate((now) => this.sweep(now), performance.now()), this.everyMs).unref();
    return this.items.join(item);
  }

  private sweep(now: number): void {
    for (const item of this.items.list()) this.check(item, now);
    if (this.items.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
