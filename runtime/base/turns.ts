// Paces work by turns of the event loop, so that requests are read in between.
import { setImmediate as afterPendingIo } from 'node:timers/promises';

/** A turn gives way to new connections for at most this long, so that a stream of them cannot stop all other work. */
const MAX_DEFERRAL_MS = 100;

let last: Promise<void> = Promise.resolve();
let hasAccepted = false;

/** Waits for a turn of the event loop that no other caller gets, for work that blocks it for a moment, such as a spawn. */
export function nextTurn(): Promise<void> {
  last = last.then(async () => {
    const latest = performance.now() + MAX_DEFERRAL_MS;
    do {
      hasAccepted = false;
      await afterPendingIo();
    } while (hasAccepted && performance.now() < latest);
  });
  return last;
}

/**
 * Keeps this turn free. Node accepts one connection a turn, so a health check behind fifty others would otherwise wait
 * for fifty pieces of work.
 */
export function giveWayToConnections(): void {
  hasAccepted = true;
}

/** Returns a function that has `work` run after the pending I/O has been read, once however often it is called. */
export function oncePerTurn(work: () => void): () => void {
  let isDue = false;
  const run = () => {
    isDue = false;
    work();
  };
  return () => {
    if (isDue) return;
    isDue = true;
    setImmediate(run);
  };
}
