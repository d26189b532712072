const SWEEP_EVERY_MS = 20;

/** Checks many short-lived things now and then, which costs far less than a timer for each. */
export class Sweeper<T> {
  private readonly items = new Set<T>();
  private timer?: NodeJS.Timeout;

  /** `check` runs once all that had arrived by `now` has been read, so a stall of ours is blamed on nobody else. */
  constructor(private readonly check: (item: T, now: number) => void) {}

  add(item: T): void {
    this.items.add(item);
    this.timer ??= setInterval(() => setImmediate((now) => this.sweep(now), performance.now()), SWEEP_EVERY_MS).unref();
  }

  delete(item: T): void {
    this.items.delete(item);
  }

  private sweep(now: number): void {
    for (const item of this.items) this.check(item, now);
    if (this.items.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
