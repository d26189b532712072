// What the front and its workers say to each other. python/smserve_worker speaks the same messages.
import type { ModelConfig } from '../../core/config/types';
import type { ErrorData } from '../../core/errors';
import type { ModelSpec } from '../backends/backend';
import type { ModelRequest, ModelResult } from '../tensors/inference';

/** The file descriptor of a worker's socket. Its own, so that nothing a model prints can disturb it. */
export const CHANNEL_FD = 3;

/** `copy` tells apart the models that share one process. */
export type Command =
  | { readonly kind: 'load'; readonly copy: number; readonly spec: ModelSpec }
  | { readonly kind: 'execute'; readonly copy: number; readonly parts: readonly ModelRequest[] }
  | { readonly kind: 'unload'; readonly copy: number };

/** Answers the command or call that has the same `id`. Each side numbers its own. */
export interface Reply {
  readonly kind: 'reply';
  readonly id: number;
  readonly parts?: readonly ModelResult[];
  readonly error?: ErrorData;
  /** After a load: the completed config, if the backend changed it. */
  readonly config?: ModelConfig;
  /** After a load: whether the process has opened a GPU. */
  readonly openedGpu?: boolean;
  /** After a load or an unload. */
  readonly residentBytes?: number;
}

/** A model calls another, while it runs the `execute` command whose id is `execution`. */
export interface Call {
  readonly kind: 'call';
  readonly id: number;
  readonly execution: number;
  readonly model: string;
  readonly version?: number;
  readonly parts: readonly [ModelRequest];
}

export interface LogLine {
  readonly kind: 'log';
  readonly level: 'debug' | 'info' | 'warn' | 'error';
  readonly text: string;
}

export type ToWorker = (Command & { readonly id: number }) | Reply;

export type FromWorker = Reply | Call | LogLine;
