import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { variableOf } from '../../core/settings';
import type { ModelRequest } from '../tensors/inference';
import { type Batchable, batchable } from './batching';
import type { Emit, Trace } from './model';

/** The longest delay that `setTimeout` takes. A longer one fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** A request on its way through one model. It ends exactly once: by the model, by a failure or by its deadline. */
export class Job implements Batchable {
  readonly rows: number;
  readonly signature: string;
  readonly queuedAt: number;
  /** Resolves, and never rejects, with the error if there was one. */
  readonly ended: Promise<ServingError | undefined>;
  isOver = false;
  /** When a worker took it. */
  startedAt?: number;
  /** Set by a scheduler that can run the job again when the model asks. */
  onReschedule?: () => void;
  /** Called when `execute` has returned, and the model goes on answering from elsewhere. */
  onReleased?: () => void;
  private settle!: (error: ServingError | undefined) => void;
  private timer: NodeJS.Timeout;

  constructor(
    config: ModelConfig,
    /** A scheduler may replace this, to add the inputs that it supplies. */
    public request: ModelRequest,
    readonly trace: Trace,
    /** A scheduler may replace this, to see the answers first. */
    public emit: Emit,
  ) {
    ({ rows: this.rows, signature: this.signature, queuedAt: this.queuedAt } = batchable(config, request));
    this.ended = new Promise((resolve) => {
      this.settle = resolve;
    });
    this.timer = this.watchDeadline();
    if (trace.signal?.aborted) this.cancel();
    else trace.signal?.addEventListener('abort', this.cancel);
  }

  end(error?: ServingError): void {
    this.isOver = true;
    clearTimeout(this.timer);
    this.trace.signal?.removeEventListener('abort', this.cancel);
    this.settle(error);
  }

  private readonly cancel = (): void => this.end(new ServingError('CANCELLED', 'the caller has gone'));

  private watchDeadline(): NodeJS.Timeout {
    const { deadline } = this.trace;
    const check = () => {
      if (this.trace.deadline > deadline) {
        this.timer = this.watchDeadline();
        return;
      }
      const where = this.startedAt ? 'while the model was running' : 'while it waited for a worker';
      this.end(
        new ServingError(
          'TIMEOUT',
          `the request ran out of time ${where}; the limit is ${variableOf('timeoutSeconds')}`,
        ),
      );
    };
    return setTimeout(check, Math.max(1, Math.ceil(deadline - performance.now())));
  }
}
