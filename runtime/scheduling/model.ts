import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { Answer, ModelRequest } from '../tensors/inference';
import type { Statistics } from './statistics';

/** What stays with a request through ensemble steps and calls. */
export interface Trace {
  /** When its caller stops waiting, on the clock of `performance.now()`. Each answer of a stream moves it on. */
  deadline: number;
  /** Aborts when the caller of a stream has gone. */
  readonly signal?: AbortSignal;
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

/** The other models of a model's archive. */
export interface Namespace {
  /** Finds a model, loading it if need be. With no version, the newest that is served. */
  find(name: string, version?: number): Promise<Model>;
  /** Runs `work` as a call from one model to another, unless that would close a cycle. */
  calling<T>(caller: string, target: string, work: () => Promise<T>): Promise<T>;
}
