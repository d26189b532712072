// Stateless code of our own takes the requests that are waiting as one group, although its config asks for no batches.
import type { Grouping } from '../backends/backend';
import type { Job } from '../model/job';
import { sizeOf } from '../tensors/tensor';
import type { BatchDecision } from './batching';

export const MAX_GROUP_SIZE = 64;

/** Timers are too coarse for a wait below `minMs`. */
const WAIT = { shareOfBatch: 1 / 3, minMs: 0.5, maxMs: 5 };

/** What is known of the worker that is to take the group. */
export interface Taker {
  readonly meanBatchMs: number;
  readonly meanRequestMs: number;
  readonly lastBatchSize: number;
}

export interface Idleness {
  /** How long ago this worker finished its last batch. */
  readonly ms: number;
  /** The number of idle workers, including this one. */
  readonly workers: number;
}

/**
 * Decides how many of the jobs at the head of the queue go to one worker. Their responses come back together, so a group
 * is kept as short as `grouping` says, and the other idle workers get their share.
 *
 * A call costs much the same for one request as for many. So a worker that has just run a group waits a moment for as
 * many requests again. A lone caller never waits.
 */
export function decideGroup(head: readonly Job[], grouping: Grouping, taker: Taker, idle: Idleness): BatchDecision {
  const pauseMs = Math.min(taker.meanBatchMs * WAIT.shareOfBatch, WAIT.maxMs);
  if (head.length < taker.lastBatchSize && pauseMs >= WAIT.minMs && idle.ms < pauseMs)
    return { waitMs: pauseMs - idle.ms };
  const most = Math.min(Math.ceil(head.length / idle.workers), grouping.maxMs / taker.meanRequestMs);
  let bytes = 0;
  const end = head.findIndex(({ request, signature }, index) => {
    for (const tensor of request.tensors) bytes += sizeOf(tensor);
    return index + 1 > most || bytes > grouping.maxBytes || signature !== head[0]?.signature;
  });
  return { take: end < 0 ? head.length : Math.max(end, 1) };
}
