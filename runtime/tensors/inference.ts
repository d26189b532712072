import type { ErrorData } from '../../core/base/errors';
import type { RawTensor } from './tensor';

/** A number as it was written, where JavaScript would lose something: a long integer's digits, or the point of 2.0. */
export interface WrittenNumber {
  readonly digits: string;
}

export type Parameters = Readonly<Record<string, string | number | boolean | WrittenNumber>>;

/** A request's place in a sequence. */
export interface SequenceMark {
  /** Empty where the request has flags but no id. */
  readonly id: string;
  /** The number 1 and the text "1" are different sequences. */
  readonly idIsText: boolean;
  readonly start: boolean;
  readonly end: boolean;
}

/** One caller's request to one model, as every layer from the protocol to a backend sees it. */
export interface ModelRequest {
  readonly id?: string;
  readonly tensors: readonly RawTensor[];
  /** The outputs to compute. Empty means all, until the request has been checked against a model. */
  readonly outputs: readonly string[];
  readonly parameters: Parameters;
  readonly sequence?: SequenceMark;
  /** 1 is the highest, and 0 the model's default. */
  readonly priority?: number;
  /** How long it may queue, where the model's queue policy allows a request to say. */
  readonly timeoutMicroseconds?: number;
}

/** The same request with other tensors. Spelt out, since a spread with changes is many times slower. */
export function withTensors(
  { id, parameters, sequence: own, priority, timeoutMicroseconds }: Omit<ModelRequest, 'tensors' | 'outputs'>,
  tensors: readonly RawTensor[],
  outputs: readonly string[],
  sequence = own,
): ModelRequest {
  return { id, tensors, outputs, parameters, sequence, priority, timeoutMicroseconds };
}

export interface Answer {
  readonly tensors: readonly RawTensor[];
  readonly parameters?: Parameters;
}

/** What a backend gives for one request: an answer, or an error with no tensors. */
export interface ModelResult extends Answer {
  readonly error?: ErrorData;
}
