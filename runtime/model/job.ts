import type { ModelConfig } from '../../core/config/types';
import type { ServingError } from '../../core/errors';
import type { Place } from '../base/linked-list';
import { Sweeper } from '../base/sweeper';
import type { ModelRequest } from '../tensors/inference';
import { rowsOf } from './check-tensors';
import { type Emit, interruptionOf, type Trace } from './model';

/** The longest delay that `setTimeout` takes. A longer one fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** A request on its way through one model. It ends exactly once: by the model, by a failure or by its deadline. */
export class Job {
  private static readonly sweeper = new Sweeper<Job>((job, now) => job.endIfUnwanted(now));
  private static lastKey = 0;

  /** What a worker names it by. */
  readonly key = ++Job.lastKey;
  readonly rows: number;
  readonly queuedAt = performance.now();
  signature: string;
  isOver = false;
  wasCancelled = false;
  /** When a worker took it. */
  startedAt: number | undefined = undefined;
  /** Set by a scheduler that can run the job again when the model asks. */
  onReschedule?: () => void;
  /** Called when `execute` has returned, and the model goes on answering from elsewhere. */
  onReleased?: () => void;
  private readonly watch = Job.sweeper.add(this);
  /** In the queue or with the worker that has it. */
  private place: Place | undefined = undefined;
  private readonly endListeners: ((error?: ServingError) => void)[] = [];

  constructor(
    config: ModelConfig,
    /** A scheduler may replace this, to add the inputs that it supplies. */
    public request: ModelRequest,
    readonly trace: Trace,
    /** A scheduler may replace this, to see the answers first. */
    public emit: Emit,
  ) {
    this.rows = rowsOf(config, request);
    this.signature = signatureOf(config, request);
  }

  /** Resolves, and never rejects, with the error if there was one. Ask before it can have ended. */
  ended(): Promise<ServingError | undefined> {
    return new Promise((resolve) => this.onEnd(resolve));
  }

  onEnd(listener: (error?: ServingError) => void): void {
    this.endListeners.push(listener);
  }

  /** Leaves the place that it had. It leaves the new one when it ends, or at once if it has. */
  moveTo(place: Place | undefined): void {
    this.place?.leave();
    this.place = place;
    if (this.isOver) place?.leave();
  }

  /** Keeps it out of every batch from now on. */
  setApart(): void {
    this.signature = String(this.key);
  }

  /** Ends it if its time is up or its caller has gone, and says whether it is over. */
  endIfUnwanted(now: number): boolean {
    const error = interruptionOf(
      this.trace,
      now,
      this.startedAt ? 'while the model was running' : 'while it waited for a worker',
    );
    if (error) this.end(error);
    return this.isOver;
  }

  end(error?: ServingError): void {
    if (this.isOver) return;
    this.isOver = true;
    this.wasCancelled = error?.code === 'CANCELLED';
    this.watch.leave();
    this.moveTo(undefined);
    for (const listener of this.endListeners) listener(error);
  }
}

/** Requests can share a batch only if they have the same inputs, in shapes that differ only in their rows. */
function signatureOf(config: ModelConfig, { tensors }: ModelRequest): string {
  if (!config.dynamic_batching && !config.sequence_batching) return '';
  let signature = '';
  for (const { name, allow_ragged_batch } of config.input) {
    const shape = tensors.find((tensor) => tensor.name === name)?.shape;
    signature += shape ? '[' : ';';
    for (let axis = 1; shape && !allow_ragged_batch && axis < shape.length; axis++) signature += `${shape[axis]},`;
  }
  return signature;
}
