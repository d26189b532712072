// Defines what the main front process and an extra one ask of each other. Inference has a link of its own, for speed.
import type { Socket } from 'node:net';
import type { ErrorData } from '../../core/base/errors';
import type { ModelConfig } from '../../core/config/types';
import type { Settings } from '../../core/settings/settings';
import type { Machine } from '../base/machine';
import type { ProcessCounts } from '../metrics/metrics';
import type { Counts } from '../metrics/statistics';
import type { ArchiveContents } from '../repository/loaded-archive';
import type { ModelRequest, ModelResponse } from '../tensors/inference';
import type { Extent } from '../tensors/shared-memory';
import type { MetricUpdate } from '../workers/messages';

/** The first message to an extra front process. */
export interface FrontSetup {
  /** Its number in the log, from 1. */
  readonly front: number;
  readonly count: number;
  readonly settings: Settings;
  /** The machine, with only this process's share of the vCPUs. */
  readonly machine: Machine;
  /** The part of the shared memory that is its own to allocate. */
  readonly region?: Extent;
  /** Where the main front process takes the requests that no other can answer. */
  readonly socketPath: string;
}

/** An archive that the main front process has loaded. */
export interface Offer {
  readonly id: number;
  /** SageMaker's name for it, on a multi-model endpoint. */
  readonly name?: string;
  readonly contents: ArchiveContents;
}

export interface ModelAddress {
  readonly offer: number;
  readonly name: string;
  readonly version: number;
}

/** What it takes to decode the requests and encode the responses of a model that runs elsewhere. */
export interface ModelFacts {
  readonly config: ModelConfig;
  readonly isDecoupled: boolean;
  readonly labels: ReadonlyMap<string, readonly string[]>;
}

/** What an extra front process has counted since its last report. */
export interface Report {
  readonly models: readonly { readonly address: ModelAddress; readonly counts: Counts; readonly queued: number }[];
  readonly process: ProcessCounts;
  /** Why one of its own copies of a model cannot serve. */
  readonly outage?: string;
}

export interface MainFrontApi {
  /** Loads a model if need be. It resolves with undefined if the caller should load a copy of its own. */
  borrow(address: ModelAddress): Promise<ModelFacts | undefined>;
  isReady(address: ModelAddress): boolean;
  /** Returns the new value after each update. */
  applyMetrics(updates: readonly MetricUpdate[]): number[];
}

export interface ExtraFrontApi {
  /** Resolves once it serves the archive. */
  offer(offer: Offer): Promise<void>;
  /** Resolves once its requests to the archive have finished. */
  withdraw(id: number): Promise<void>;
  serve(socket: Socket): void;
  shed(): void;
  report(): Promise<Report>;
  drain(): Promise<void>;
  exit(): Promise<void>;
}

export interface Run extends ModelRequest {
  readonly kind: 'run';
  readonly call: number;
  readonly address: ModelAddress;
  /** The time left until the request's deadline. */
  readonly limitMs: number;
}

export type ToMain = Run | { readonly kind: 'cancel'; readonly call: number; readonly tensors: readonly [] };

/** A call gets any number of `more`, and then one `last` with a response, or one `end` with none. */
export interface Answer extends ModelResponse {
  readonly kind: 'more' | 'last' | 'end';
  readonly call: number;
  readonly error?: ErrorData;
}
