import { FairQueue } from '../base/fair-queue';
import { nextTurn } from '../base/turns';

/** A load may take an hour or hang, so it holds its place only for as long as an interpreter takes to start. */
const MAX_HOLD_MS = 1000;

/**
 * Paces the starts of worker processes. A spawn blocks the event loop until the child has been scheduled, which takes
 * longer with each process that is starting beside it.
 */
export class StartGate {
  private readonly waiting = new FairQueue<() => void>();

  constructor(private freePlaces: number) {}

  /** Calls `start` when it is the owner's turn, and resolves with its result. */
  async pass<T>(owner: unknown, start: () => Promise<T>): Promise<T> {
    if (this.freePlaces > 0) this.freePlaces--;
    else await new Promise<void>((resolve) => this.waiting.add(owner, resolve));
    await nextTurn();
    let isHeld = true;
    const release = () => {
      if (!isHeld) return;
      isHeld = false;
      clearTimeout(timer);
      const next = this.waiting.take();
      if (next) next();
      else this.freePlaces++;
    };
    const timer = setTimeout(release, MAX_HOLD_MS);
    try {
      return await start();
    } finally {
      release();
    }
  }
}
