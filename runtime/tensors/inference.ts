import type { ErrorData } from '../../core/base/errors';
import type { Lease } from './lease';
import type { RawTensor } from './tensor';

/** A number's original text, for values that JavaScript would change: a long integer, or 2.0 as opposed to 2. */
export interface NumberLiteral {
  readonly digits: string;
}

export type Parameters = Readonly<Record<string, string | number | boolean | NumberLiteral>>;

/** The sequence that a request belongs to, and whether the request starts or ends it. */
export interface SequenceInfo {
  /** This is empty if the request has sequence flags but no id. */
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
  readonly sequence?: SequenceInfo;
  /** The queue priority, where 1 is the highest and 0 is the model's default. */
  readonly priority?: number;
  /** The maximum time in the queue. It applies only if the model's queue policy allows an override. */
  readonly timeoutMicroseconds?: number;
  /** With a lease, the outputs may be left in shared memory, where they stay until it is released. */
  readonly lease?: Lease;
}

/** Copies a request with other tensors. The fields are listed because a spread with overrides is many times slower. */
export function withTensors(
  {
    id,
    parameters,
    sequence: own,
    priority,
    timeoutMicroseconds,
    lease: ownLease,
  }: Omit<ModelRequest, 'tensors' | 'outputs'>,
  tensors: readonly RawTensor[],
  outputs: readonly string[],
  sequence = own,
  lease = ownLease,
): ModelRequest {
  return { id, tensors, outputs, parameters, sequence, priority, timeoutMicroseconds, lease };
}

export interface ModelResponse {
  readonly tensors: readonly RawTensor[];
  readonly parameters?: Parameters;
}

/** What a backend returns for one request: a response, or an error with no tensors. */
export interface ModelResult extends ModelResponse {
  readonly error?: ErrorData;
}
