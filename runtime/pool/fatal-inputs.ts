import { createHash } from 'node:crypto';
import { ServingError } from '../../core/base/errors';
import type { Job } from '../model/job';
import type { ModelRequest } from '../tensors/inference';

/** One death may have had another cause than the input, so an input is refused only after this many in a row. */
const DEATHS_TO_REFUSE = 2;

/** A refusal outlasts the restart that it saves several times over, and doubles with each further death. */
const REFUSAL = { timesLoad: 5, minMs: 1000, maxMs: 5 * 60_000 };
const FORGET_AFTER_MS = 10 * 60_000;
const MAX_INPUTS = 1000;

/** A model that cannot retry a batch runs its requests one by one for this long after a new input has killed a worker. */
const UNBATCHED_MS = 60_000;

/** A handler gets the headers as parameters, and these differ between two tries of one request. */
const IS_REQUEST_ID = /(request|trace|inference)[-_]?id$|^traceparent$/i;

/** What the death of a worker costs its model. */
export interface WorkerTraits {
  readonly loadMs: number;
  /** True if the other requests of a fatal batch are run again. */
  readonly isRetryable: boolean;
}

interface Suspect {
  readonly sketch: string;
  deaths: number;
  diedAt: number;
  refusedUntil: number;
  reason: string;
  /** The key of the one job that is finding out whether the input is still fatal. */
  trialKey?: number;
}

/**
 * A circuit breaker for each input that has killed one of a model's workers. Behind SageMaker all callers look alike, so
 * the input is all that tells a caller who keeps retrying a fatal request from the callers who wait behind it.
 */
export class FatalInputs {
  private readonly suspects = new Map<string, Suspect>();
  private sketches = new Set<string>();
  private lastDeathAt = Number.NEGATIVE_INFINITY;
  private unbatchedUntil = 0;

  /** Records the jobs that failed because their worker died. */
  record(jobs: readonly Job[], reason: string, { loadMs, isRetryable }: WorkerTraits): void {
    const now = performance.now();
    this.lastDeathAt = now;
    const [job] = jobs;
    const known = job && jobs.length === 1 ? this.find(job.request) : undefined;
    if (known) {
      // Two workers that are killed together, as by the kernel, say no more about their input than one does.
      if ((job?.startedAt ?? 0) > known.diedAt) known.deaths++;
      const firstMs = Math.max(REFUSAL.timesLoad * loadMs, REFUSAL.minMs);
      const refusalMs = Math.min(firstMs * 2 ** (known.deaths - DEATHS_TO_REFUSE), REFUSAL.maxMs);
      Object.assign(known, { diedAt: now, refusedUntil: now + refusalMs, reason });
      return;
    }
    if (!isRetryable) this.unbatchedUntil = now + loadMs + UNBATCHED_MS;
    if (!job || jobs.length > 1) return;
    const suspect = { sketch: sketchOf(job.request), deaths: 1, diedAt: now, refusedUntil: now, reason };
    this.suspects.set(digestOf(job.request), suspect);
    if (this.suspects.size > MAX_INPUTS) this.suspects.delete(this.suspects.keys().next().value as string);
    this.updateSketches();
  }

  /** Ends the jobs whose input is refused for now, and returns those of the batch that may run together. */
  screen(batch: readonly Job[], now: number): readonly Job[] {
    if (now - this.lastDeathAt > FORGET_AFTER_MS) return batch;
    const cleared: Job[] = [];
    for (const job of batch) {
      const suspect = this.find(job.request);
      if (suspect && isRefused(suspect, job, now)) job.end(refusalOf(suspect));
      else if (!suspect && now >= this.unbatchedUntil) cleared.push(job);
      else if (cleared.length > 0) break;
      else {
        if (suspect) this.watchTrial(suspect, job);
        return [job];
      }
    }
    return cleared;
  }

  private find(request: ModelRequest): Suspect | undefined {
    return this.sketches.has(sketchOf(request)) ? this.suspects.get(digestOf(request)) : undefined;
  }

  private watchTrial(suspect: Suspect, job: Job): void {
    suspect.trialKey = job.key;
    job.onEnd((error) => {
      suspect.trialKey = undefined;
      if (error && ['WORKER_DIED', 'TIMEOUT', 'CANCELLED'].includes(error.code)) return;
      for (const [digest, each] of this.suspects) if (each === suspect) this.suspects.delete(digest);
      this.updateSketches();
    });
  }

  private updateSketches(): void {
    this.sketches = new Set([...this.suspects.values()].map(({ sketch }) => sketch));
  }
}

function isRefused({ deaths, refusedUntil, trialKey }: Suspect, job: Job, now: number): boolean {
  return deaths >= DEATHS_TO_REFUSE && (now < refusedUntil || (trialKey ?? job.key) !== job.key);
}

function refusalOf({ deaths, reason }: Suspect): ServingError {
  return new ServingError(
    'WORKER_DIED',
    `this input was not run, because the last ${deaths} times that it ran, ${reason}; change the input or fix the model`,
  );
}

/** A few bytes of each tensor, which rule out most requests without the cost of a hash. */
function sketchOf({ tensors }: ModelRequest): string {
  return tensors
    .map(({ bytes }) => `${bytes.length} ${bytes.toString('hex', bytes.length >> 1, (bytes.length >> 1) + 32)}`)
    .join();
}

function digestOf({ tensors, parameters, outputs }: ModelRequest): string {
  const stable = Object.entries(parameters).filter(([name]) => !IS_REQUEST_ID.test(name));
  const hash = createHash('sha256').update(JSON.stringify([stable, outputs]));
  for (const { name, shape, bytes } of tensors) hash.update(JSON.stringify([name, shape, bytes.length])).update(bytes);
  return hash.digest('base64');
}
