import type { ErrorData } from '../../core/errors';
import type { RawTensor } from './tensor';

export type Parameters = Readonly<Record<string, string | number | boolean>>;

/** One caller's request to one model, as every layer from the protocol to a backend sees it. */
export interface ModelRequest {
  readonly id?: string;
  readonly tensors: readonly RawTensor[];
  /** The outputs to compute. Empty means all, until the request has been checked against a model. */
  readonly outputs: readonly string[];
  readonly parameters: Parameters;
}

/** A backend's answer to one request. */
export interface ModelResult {
  readonly tensors: readonly RawTensor[];
  readonly error?: ErrorData;
}
