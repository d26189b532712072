import type { BatchTiming } from '../../core/config/types';

/** What the batcher needs to know of a queued request. */
export interface Batchable {
  readonly rows: number;
  /** Equal for requests that can run together. */
  readonly signature: string;
  /** On the clock of `performance.now()`. */
  readonly queuedAt: number;
}

/** Either the number of requests to take from the head of the queue, or how long to wait for more. */
export type BatchDecision = { readonly take: number } | { readonly waitMs: number };

/**
 * Forms a batch as Triton does. Requests are taken whole and in order. The largest preferred size goes at once, as
 * does a batch that has passed it or cannot grow; any other waits until its oldest request has queued for the configured delay.
 */
export function decideBatch(
  queue: Iterable<Batchable>,
  maxRows: number,
  timing: BatchTiming,
  now: number,
): BatchDecision {
  let first: Batchable | undefined;
  let [rows, count, preferredCount, oldest] = [0, 0, 0, now];
  let isFull = false;
  for (const request of queue) {
    first ??= request;
    isFull = rows + request.rows > maxRows || request.signature !== first.signature;
    if (isFull) break;
    rows += request.rows;
    count++;
    oldest = Math.min(oldest, request.queuedAt);
    if (timing.preferred_batch_size.includes(rows)) preferredCount = count;
  }
  const waitMs = oldest + timing.max_queue_delay_microseconds / 1000 - now;
  const delayIsOver = timing.max_queue_delay_microseconds > 0 && waitMs <= 0;
  if (preferredCount > 0 && !delayIsOver) return { take: preferredCount };
  const target = timing.preferred_batch_size.length > 0 ? Math.max(...timing.preferred_batch_size) : maxRows;
  return isFull || rows >= target || waitMs <= 0 ? { take: count } : { waitMs };
}
