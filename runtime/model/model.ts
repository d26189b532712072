import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { ModelConfig } from '../../core/config/types';
import { variableOf } from '../../core/settings/settings';
import { Sweeper } from '../base/sweeper';
import type { Statistics } from '../metrics/statistics';
import type { ModelRequest, ModelResponse } from '../tensors/inference';

/** The deadline and cancellation state that follow a request through ensemble steps and calls between models. */
export interface RequestContext {
  /** The `performance.now()` time at which the request times out. Each response of a stream extends it. */
  deadline: number;
  /** True once the client has disconnected. */
  readonly isCancelled?: boolean;
}

/**
 * Returns the error for a request that was cancelled or has timed out, or undefined if it may go on. `where` completes
 * the message "the request ran out of time ...".
 */
export function interruptionOf(
  { deadline, isCancelled }: RequestContext,
  now: number,
  where: string,
): ServingError | undefined {
  if (isCancelled) return new ServingError('CANCELLED', 'the caller has gone');
  if (now < deadline) return undefined;
  return new ServingError(
    'TIMEOUT',
    `the request ran out of time ${where}; the limit is ${variableOf('timeoutSeconds')}`,
  );
}

const waits = new Sweeper<(now: number) => void>((check, now) => check(now));

/** Waits for a model to load, until the request times out or is cancelled. The load itself continues either way. */
export function waitForLoad(context: RequestContext, loading: Promise<Model>): Promise<Model> {
  return new Promise((resolve, reject) => {
    const entry = waits.add((now) => {
      const error = interruptionOf(context, now, 'while its model was loading');
      if (error) entry.remove();
      if (error) reject(error);
    });
    void loading.then(resolve, reject).finally(() => entry.remove());
  });
}

export type Emit = (response: ModelResponse) => void;

/** One loaded version of a model: either an ensemble, or a model that runs in workers. */
export interface Model {
  readonly version: number;
  /** The complete config, including what the backend derived from the model file. */
  readonly config: ModelConfig;
  /** True if a request can have any number of responses, and not exactly one. */
  readonly isDecoupled: boolean;
  /** The reason why the model cannot serve requests at present, or undefined if it is healthy. */
  readonly outage: string | undefined;
  /** The number of batches that the model can run at once. */
  readonly concurrency: number;
  /** True if each extra front process may load its own copy of the model, or of a step of this ensemble. */
  readonly mayBeCopied: boolean;
  readonly statistics: Statistics;
  /** Validates and runs a request. Each response is passed to `emit`, with the outputs in the requested order. */
  run(request: ModelRequest, context: RequestContext, emit: Emit): Promise<void>;
  /** Returns the class names of an output, by class index. */
  labelsOf(output: string): readonly string[];
  stop(): Promise<void>;
}

/** Runs a request and returns its single response. A decoupled model is rejected, since it may send several. */
export async function infer(model: Model, request: ModelRequest, context: RequestContext): Promise<ModelResponse> {
  if (model.isDecoupled) {
    throw new ServingError(
      'MODEL_STREAMS',
      `model ${quote(model.config.name)} is decoupled, so it gives a stream of responses; ` +
        'call it through generate_stream, or from Python with exec(decoupled=True)',
    );
  }
  let result: ModelResponse = { tensors: [] };
  await model.run(request, context, (response) => {
    result = response;
  });
  return result;
}

export interface ModelId {
  readonly name: string;
  readonly version: number;
}

/** The model that makes a call, and which of its workers is blocked on the result. An ensemble has no worker. */
export interface Caller extends ModelId {
  readonly worker?: object;
}

/** The models of one archive, which can call each other by name. */
export interface Namespace {
  /**
   * Passes a model to `work`, loading it first if necessary. Without a version, the newest served one is used. It fails
   * if the call would deadlock.
   */
  call<T>(
    caller: Caller,
    name: string,
    version: number | undefined,
    work: (model: Model) => Promise<T> | T,
    context?: RequestContext,
  ): Promise<T>;
}
