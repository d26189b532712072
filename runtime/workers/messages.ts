// Defines the messages between the front process and its worker processes. python/smserve_worker implements the same.

import { randomUUID } from 'node:crypto';
import type { ErrorData } from '../../core/base/errors';
import type { Signature } from '../../core/config/signature';
import type { ModelConfig } from '../../core/config/types';
import type { Grouping, ModelSpec } from '../backends/backend';
import type { ModelRequest, ModelResult } from '../tensors/inference';
import type { Extent } from '../tensors/shared-memory';

/** The file descriptor of a worker's socket. It is not stdout, so that nothing a model prints can corrupt a message. */
export const CHANNEL_FD = 3;

/** The file descriptor of the shared memory, where the machine has any. */
export const SHARED_MEMORY_FD = 4;

/**
 * A worker's child processes write their logs and metrics to stderr, as lines of JSON that begin with this. It is random,
 * so that a caller's text cannot pass for one when a model prints it.
 */
export const SIDE_MESSAGE_MARK = randomUUID();

/** A request with the `key` by which the worker refers to it in later messages. */
export interface KeyedRequest extends ModelRequest {
  readonly key: number;
}

/** Copies the fields of a request that a worker needs, and adds its key. */
export function withKey(
  { id, tensors, outputs, parameters, sequence, timeoutMicroseconds }: ModelRequest,
  key: number,
): KeyedRequest {
  return { key, id, tensors, outputs, parameters, sequence, timeoutMicroseconds };
}

export interface Outcome extends ModelResult {
  /** True if the request is not finished, and its responses come in `Delivery` messages. */
  readonly deferred?: boolean;
  /** True if the model asks to be given the same request again. */
  readonly reschedule?: boolean;
}

/** A command names the worker that it is for, since several can share one process. */
export type Command =
  | { readonly kind: 'load'; readonly workerId: number; readonly spec: ModelSpec }
  | {
      readonly kind: 'execute';
      readonly workerId: number;
      readonly parts: readonly KeyedRequest[];
      /** The number of requests that the front process has merged into the only part, if it did. */
      readonly merged?: number;
      /** The stretch of shared memory that the worker may write large tensors to. */
      readonly room?: Extent;
    }
  | { readonly kind: 'ready'; readonly workerId: number }
  | { readonly kind: 'unload'; readonly workerId: number };

/** The reply to the command or call that has the same `id`. Each side numbers its own messages. */
export interface Reply {
  readonly kind: 'reply';
  readonly id: number;
  readonly parts?: readonly Outcome[];
  /** More replies to the same call will follow. */
  readonly more?: boolean;
  /** The result of `ready`, `isCancelled`, `isModelReady` or a metric read. */
  readonly value?: boolean | number;
  readonly error?: ErrorData;
  /** The command's `startBy` had passed, so it was not performed. */
  readonly isLate?: boolean;
  /** After a batch: the time that it took to run. */
  readonly microseconds?: number;
  /** After a batch: the fatal error that the CUDA driver reports for the process. */
  readonly cudaError?: string;
  /** After a batch: true if the driver reports that CUDA works, whatever an error's text may suggest. */
  readonly cudaWorks?: boolean;
  /** After a load: the completed config, if the backend changed it. */
  readonly config?: ModelConfig;
  /** After a load: the model file's tensors, from which the front completes the config. */
  readonly signature?: Signature;
  /** After a load: how the model takes waiting requests together, if it does. */
  readonly grouping?: Grouping;
  /** After a load: whether the process has opened a GPU. */
  readonly openedGpu?: boolean;
  /** After a load: whether the model has a readiness check of its own. */
  readonly checksReadiness?: boolean;
  /** After a load or an unload: the resident memory of the process. */
  readonly residentBytes?: number;
}

/** A call from one model to another. With `streams`, it accepts any number of responses. */
export interface Call {
  readonly kind: 'call';
  readonly id: number;
  readonly model: string;
  readonly version?: number;
  readonly streams?: boolean;
  /** The id of the command that waits for the call. Only such a call may pass tensors through shared memory. */
  readonly batch?: number;
  /** The request has an error in place of its tensors if those were too large to be read. */
  readonly parts: readonly [ModelRequest & { readonly error?: ErrorData }];
}

/** A response that is sent separately from its batch's reply. One with no parts only marks the request as finished. */
export interface Delivery {
  readonly kind: 'delivery';
  readonly key: number;
  readonly final: boolean;
  readonly parts: readonly ModelResult[];
}

/** An update to one of a model's custom metrics. If it has an `id`, the reply carries the new value. */
export interface MetricUpdate {
  readonly kind: 'metric';
  readonly id?: number;
  readonly family: {
    readonly name: string;
    readonly description: string;
    readonly type: 'counter' | 'gauge' | 'histogram';
  };
  readonly labels: Readonly<Record<string, string>>;
  readonly buckets: readonly number[];
  readonly action: 'create' | 'add' | 'set' | 'observe' | 'read';
  /** The value is a string because JSON cannot represent NaN. */
  readonly value: string;
}

/** The messages that a model's own code can send to the front process. */
export type ModelMessage =
  | Call
  | Delivery
  | MetricUpdate
  // The worker will not run these requests of its batch, because a stream is ahead of them.
  | { readonly kind: 'handBack'; readonly keys: readonly number[] }
  | { readonly kind: 'cancel'; readonly id: number }
  | { readonly kind: 'isCancelled'; readonly id: number; readonly key: number }
  | { readonly kind: 'isModelReady'; readonly id: number; readonly model: string; readonly version?: number };

export interface LogLine {
  readonly kind: 'log';
  readonly level: 'debug' | 'info' | 'warn' | 'error';
  readonly text: string;
}

/**
 * `startBy` is a Unix time in milliseconds. A command that has not started by then must be skipped, because the front
 * process may have sent the same batch to another worker.
 */
export type NumberedCommand = Command & { readonly id: number; readonly startBy?: number };

export type ToWorker = NumberedCommand | Reply;

export type FromWorker = Reply | ModelMessage | LogLine;
