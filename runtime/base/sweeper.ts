import { LinkedList, type ListEntry } from './linked-list';

/** Checks many short-lived items on one shared interval, which costs far less than a timer for each. */
export class Sweeper<T> {
  private readonly items = new LinkedList<T>();
  private timer?: NodeJS.Timeout;

  /**
   * `check` is called after pending I/O has been read. Otherwise a stall of this event loop would make a worker that
   * replied in time look late.
   */
  constructor(
    private readonly check: (item: T, now: number) => void,
    private readonly intervalMs = 50,
  ) {}

  /**
   * Checks the item on every sweep until its entry is removed. If that happens mid-sweep, it may be checked once more.
   */
  add(item: T): ListEntry {
    this.timer ??= setInterval(
      () => setImmediate((now) => this.sweep(now), performance.now()),
      this.intervalMs,
    ).unref();
    return this.items.append(item);
  }

  private sweep(now: number): void {
    for (const item of this.items.toArray()) this.check(item, now);
    if (this.items.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
