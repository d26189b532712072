import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { variableOf } from '../../core/settings';
import { quote } from '../../core/text';
import { Sweeper } from '../base/sweeper';
import type { Statistics } from '../metrics/statistics';
import type { Answer, ModelRequest } from '../tensors/inference';

/** What stays with a request through ensemble steps and calls. */
export interface Trace {
  /** When its caller stops waiting, on the clock of `performance.now()`. Each answer of a stream moves it on. */
  deadline: number;
  /** Whether its caller has gone. */
  readonly isCancelled?: boolean;
}

/** Why a request must end now, if it must. `where` completes "the request ran out of time ...". */
export function interruptionOf({ deadline, isCancelled }: Trace, now: number, where: string): ServingError | undefined {
  if (isCancelled) return new ServingError('CANCELLED', 'the caller has gone');
  if (now < deadline) return undefined;
  return new ServingError(
    'TIMEOUT',
    `the request ran out of time ${where}; the limit is ${variableOf('timeoutSeconds')}`,
  );
}

const waits = new Sweeper<(now: number) => void>((check, now) => check(now));

/** Waits for a model to load, but no longer than the request may. The load goes on. */
export function withinTrace(trace: Trace, loading: Promise<Model>): Promise<Model> {
  return new Promise((resolve, reject) => {
    const watch = waits.add((now) => {
      const error = interruptionOf(trace, now, 'while its model was loading');
      if (error) watch.leave();
      if (error) reject(error);
    });
    void loading.then(resolve, reject).finally(() => watch.leave());
  });
}

export type Emit = (answer: Answer) => void;

/** One version of a model, ready to answer. */
export interface Model {
  readonly version: number;
  /** Complete: with what the backend derived. */
  readonly config: ModelConfig;
  /** Whether a request gets any number of answers, and not exactly one. */
  readonly isDecoupled: boolean;
  /** Why it cannot answer at present, if it cannot. */
  readonly outage: string | undefined;
  /** How many batches it can run at once. */
  readonly concurrency: number;
  readonly statistics: Statistics;
  /** Checks the request, runs it, and emits each answer, with the outputs that it asked for in that order. */
  run(request: ModelRequest, trace: Trace, emit: Emit): Promise<void>;
  /** The class names of an output, by index. */
  labelsOf(output: string): readonly string[];
  stop(): Promise<void>;
}

/** Runs a request on a model that gives exactly one answer. */
export async function infer(model: Model, request: ModelRequest, trace: Trace): Promise<Answer> {
  if (model.isDecoupled) {
    throw new ServingError(
      'MODEL_STREAMS',
      `model ${quote(model.config.name)} is decoupled, so it gives a stream of answers; ` +
        'call it through generate_stream, or from Python with exec(decoupled=True)',
    );
  }
  let only: Answer = { tensors: [] };
  await model.run(request, trace, (answer) => {
    only = answer;
  });
  return only;
}

export interface ModelId {
  readonly name: string;
  readonly version: number;
}

/** The model that makes a call, and the worker of it that waits for the answer. An ensemble has none. */
export interface Caller extends ModelId {
  readonly worker?: object;
}

/** The other models of a model's archive. */
export interface Namespace {
  /**
   * Gives `work` a model, loaded if need be, and with no version the newest that is served. It fails if the caller
   * would be waiting for itself.
   */
  call<T>(
    caller: Caller,
    name: string,
    version: number | undefined,
    work: (model: Model) => Promise<T> | T,
    trace?: Trace,
  ): Promise<T>;
}
