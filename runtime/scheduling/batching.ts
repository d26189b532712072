import type { BatchTiming } from '../../core/config/types';

/** What the batcher needs to know of a queued request. */
export interface Batchable {
  readonly rows: number;
  /** Requests can share a batch only if their signatures are equal. */
  readonly signature: string;
  /** The `performance.now()` time at which the request was queued. */
  readonly queuedAt: number;
}

/** Either the number of requests to take from the head of the queue, or how long to wait for more. */
export type BatchDecision = { readonly take: number } | { readonly waitMs: number };

/**
 * Forms a dynamic batch as Triton does, taking requests whole and in order. A batch is sent at once if it has a
 * preferred size, exceeds the largest one, or cannot grow. Otherwise it waits until its oldest request has been queued
 * for the maximum delay.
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
