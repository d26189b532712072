import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { variableOf } from '../../core/settings';
import type { ModelRequest, ModelResult } from '../tensors/inference';
import { type Batchable, batchable } from './batching';
import type { Trace } from './model';

/** A request on its way through one model. It is answered exactly once: by the model, by a failure or by its deadline. */
export class Job implements Batchable {
  readonly rows: number;
  readonly signature: string;
  readonly queuedAt: number;
  readonly result: Promise<ModelResult>;
  isRunning = false;
  private settle!: (result: ModelResult) => void;
  private readonly timer: NodeJS.Timeout;

  constructor(
    config: ModelConfig,
    readonly request: ModelRequest,
    readonly trace: Trace,
  ) {
    ({ rows: this.rows, signature: this.signature, queuedAt: this.queuedAt } = batchable(config, request));
    this.result = new Promise((resolve) => {
      this.settle = resolve;
    });
    this.timer = setTimeout(() => this.expire(), Math.max(1, Math.ceil(trace.deadline - this.queuedAt)));
  }

  finish(result: ModelResult): void {
    clearTimeout(this.timer);
    this.settle(result);
  }

  fail(error: ServingError): void {
    this.finish({ tensors: [], error: error.toData() });
  }

  private expire(): void {
    const where = this.isRunning ? 'while the model was running' : 'while it waited for a worker';
    this.fail(
      new ServingError('TIMEOUT', `the request ran out of time ${where}; the limit is ${variableOf('timeoutSeconds')}`),
    );
  }
}
