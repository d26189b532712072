// What the front and its workers say to each other. python/smserve_worker speaks the same messages.

import type { ErrorData } from '../../core/base/errors';
import type { Signature } from '../../core/config/signature';
import type { ModelConfig } from '../../core/config/types';
import type { ModelSpec } from '../backends/backend';
import type { ModelRequest, ModelResult } from '../tensors/inference';

/** The file descriptor of a worker's socket. Its own, so that nothing a model prints can disturb it. */
export const CHANNEL_FD = 3;

/** `key` is what the worker names a request by, when it answers or asks about it later. */
export interface KeyedRequest extends ModelRequest {
  readonly key: number;
}

/** With only what a worker needs. */
export function withKey(
  { id, tensors, outputs, parameters, sequence, timeoutMicroseconds }: ModelRequest,
  key: number,
): KeyedRequest {
  return { key, id, tensors, outputs, parameters, sequence, timeoutMicroseconds };
}

export interface Outcome extends ModelResult {
  /** It is answered by `Delivery` messages, or is not finished. */
  readonly deferred?: boolean;
  /** The model wants the same request again. */
  readonly reschedule?: boolean;
}

/** `copy` tells apart the models that share one process. */
export type Command =
  | { readonly kind: 'load'; readonly copy: number; readonly spec: ModelSpec }
  | { readonly kind: 'execute'; readonly copy: number; readonly parts: readonly KeyedRequest[] }
  | { readonly kind: 'ready'; readonly copy: number }
  | { readonly kind: 'unload'; readonly copy: number };

/** Answers the command or call that has the same `id`. Each side numbers its own. */
export interface Reply {
  readonly kind: 'reply';
  readonly id: number;
  readonly parts?: readonly Outcome[];
  /** More replies to the same call will follow. */
  readonly more?: boolean;
  /** The answer to a question, or to `ready`. */
  readonly value?: boolean | number;
  readonly error?: ErrorData;
  /** The command's `startBy` had passed, so it was not performed. */
  readonly isLate?: boolean;
  /** How long a batch took. */
  readonly microseconds?: number;
  /** After a batch: the error that has ended CUDA for the process, by the driver's own word. */
  readonly cudaError?: string;
  /** After a batch: the driver says that CUDA works, whatever an error's text may suggest. */
  readonly cudaWorks?: boolean;
  /** After a load: the completed config, if the backend changed it. */
  readonly config?: ModelConfig;
  /** After a load: the model file's tensors, from which the front completes the config. */
  readonly signature?: Signature;
  /** After a load: whether the process has opened a GPU. */
  readonly openedGpu?: boolean;
  /** After a load: whether the model has a readiness check of its own. */
  readonly checksReadiness?: boolean;
  /** After a load or an unload. */
  readonly residentBytes?: number;
}

/** A model calls another. With `streams`, it takes any number of answers. */
export interface Call {
  readonly kind: 'call';
  readonly id: number;
  readonly model: string;
  readonly version?: number;
  readonly streams?: boolean;
  readonly parts: readonly [ModelRequest];
}

/** One answer to a request, or none, sent apart from the reply to its batch. */
export interface Delivery {
  readonly kind: 'delivery';
  readonly key: number;
  readonly final: boolean;
  readonly parts: readonly ModelResult[];
}

/** A change to one of a model's own metrics. With an `id`, it asks for the value. */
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
  /** As text, because JSON has no NaN. */
  readonly value: string;
}

/** What a model's own code asks of the front. */
export type ModelMessage =
  | Call
  | Delivery
  | MetricUpdate
  | { readonly kind: 'cancel'; readonly id: number }
  | { readonly kind: 'isCancelled'; readonly id: number; readonly key: number }
  | { readonly kind: 'isModelReady'; readonly id: number; readonly model: string; readonly version?: number };

export interface LogLine {
  readonly kind: 'log';
  readonly level: 'debug' | 'info' | 'warn' | 'error';
  readonly text: string;
}

/** `startBy` is in milliseconds since 1970. After it, the front may have given the same work to another worker. */
export type NumberedCommand = Command & { readonly id: number; readonly startBy?: number };

export type ToWorker = NumberedCommand | Reply;

export type FromWorker = Reply | ModelMessage | LogLine;
