import type { ServingError } from '../../core/base/errors';
import { paddingMaskOf } from '../../core/config/pipeline';
import type { ModelConfig } from '../../core/config/types';
import type { ListEntry } from '../base/linked-list';
import { Sweeper } from '../base/sweeper';
import type { ModelRequest } from '../tensors/inference';
import { rowsOf } from './check-tensors';
import { type Emit, interruptionOf, type RequestContext } from './model';

/** The longest delay that `setTimeout` takes. A longer one fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** One request to one model, from queueing to completion. It ends exactly once: by success, failure or timeout. */
export class Job {
  private static readonly sweeper = new Sweeper<Job>((job, now) => job.endIfInterrupted(now));
  private static lastKey = 0;

  /** The number by which a worker refers to this job in its messages. */
  readonly key = ++Job.lastKey;
  readonly rows: number;
  readonly queuedAt = performance.now();
  signature: string;
  hasEnded = false;
  wasCancelled = false;
  /** The time at which the job was sent to a worker. */
  startedAt: number | undefined = undefined;
  /** Set by a scheduler that can run the job again when the model asks. */
  onReschedule?: () => void;
  /** Called when `execute` has returned but the model goes on sending responses, for example from a thread. */
  onReleased?: () => void;
  private readonly sweeperEntry = Job.sweeper.add(this);
  /** The job's entry in the list that holds it now: a queue's, or a runner's. */
  private entry: ListEntry | undefined = undefined;
  private readonly endListeners: ((error?: ServingError) => void)[] = [];

  constructor(
    config: ModelConfig,
    /** A scheduler may replace this, to add the inputs that it supplies. */
    public request: ModelRequest,
    readonly context: RequestContext,
    /** A scheduler may wrap this, to see each response before the caller does. */
    public emit: Emit,
  ) {
    this.rows = rowsOf(config, request);
    this.signature = signatureOf(config, request);
  }

  /** Resolves when the job ends, with its error if it failed. It must be called before the job can have ended. */
  ended(): Promise<ServingError | undefined> {
    return new Promise((resolve) => this.onEnd(resolve));
  }

  onEnd(listener: (error?: ServingError) => void): void {
    this.endListeners.push(listener);
  }

  /** Removes the job from its current list and records its new entry, which is removed in turn when the job ends. */
  moveTo(entry: ListEntry | undefined): void {
    this.entry?.remove();
    this.entry = entry;
    if (this.hasEnded) entry?.remove();
  }

  /** Gives the job a unique signature, so that it runs in a batch of its own from now on. */
  excludeFromBatches(): void {
    this.signature = String(this.key);
  }

  /** Ends the job if its deadline has passed or its client has disconnected, and returns whether it has ended. */
  endIfInterrupted(now: number): boolean {
    const error = interruptionOf(
      this.context,
      now,
      this.startedAt ? 'while the model was running' : 'while it waited for a worker',
    );
    if (error) this.end(error);
    return this.hasEnded;
  }

  end(error?: ServingError): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.wasCancelled = error?.code === 'CANCELLED';
    this.sweeperEntry.remove();
    this.moveTo(undefined);
    for (const listener of this.endListeners) listener(error);
  }
}

/** Requests can share a batch if they are padded, or have the same inputs in shapes that differ only in their rows. */
function signatureOf(config: ModelConfig, { tensors }: ModelRequest): string {
  if (!config.dynamic_batching && !config.sequence_batching) return '';
  let signature = '';
  if (paddingMaskOf(config)) return signature;
  for (const { name, allow_ragged_batch } of config.input) {
    const shape = tensors.find((tensor) => tensor.name === name)?.shape;
    signature += shape ? '[' : ';';
    for (let axis = 1; shape && !allow_ragged_batch && axis < shape.length; axis++) signature += `${shape[axis]},`;
  }
  return signature;
}
