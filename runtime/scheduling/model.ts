import type { ModelConfig } from '../../core/config/types';
import type { ModelRequest } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';

/** What stays with a request through ensemble steps and calls. */
export interface Trace {
  /** When its caller stops waiting, on the clock of `performance.now()`. */
  readonly deadline: number;
  /** The models whose workers are waiting for it, outermost first. */
  readonly callers: readonly string[];
}

/** One version of a model, ready to answer. */
export interface Model {
  readonly version: number;
  /** Complete: with what the backend derived. */
  readonly config: ModelConfig;
  /** Why it cannot answer at present, if it cannot. */
  readonly outage: string | undefined;
  /** Checks the request, runs it, and returns the outputs that it asked for, in that order. */
  infer(request: ModelRequest, trace: Trace): Promise<RawTensor[]>;
  /** The class names of an output, by index. */
  labelsOf(output: string): readonly string[];
  stop(): Promise<void>;
}

/** Finds a model of the same archive, loading it if need be. */
export type FindModel = (name: string, version?: number) => Promise<Model>;
