import { setImmediate } from 'node:timers/promises';

const ITEMS_PER_TURN = 64;

/**
 * Yields the items, and lets the event loop turn between batches. Synchronous calls on small files cost a fraction of
 * asynchronous ones, and this keeps a long run of them from holding up signals, timers and requests.
 */
export async function* paced<T>(items: Iterable<T>): AsyncGenerator<T> {
  let count = 0;
  for (const item of items) {
    if (++count % ITEMS_PER_TURN === 0) await setImmediate();
    yield item;
  }
}
