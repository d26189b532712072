import type { Signature } from '../../core/config/signature';
import type { ModelConfig } from '../../core/config/types';
import type { BackendName, FormatSettings } from '../../core/formats/registry';
import type { HandlerLayout, RuntimePackage } from '../../core/model/description';
import type { Adapter } from '../../core/model/format';
import type { Device } from '../../core/serving/placement';
import type { ModelRequest, ModelResult } from '../tensors/inference';

/** Everything that a worker needs to load one copy of a model. Paths are absolute. */
export interface ModelSpec {
  readonly backend: BackendName;
  /** A Python worker imports the class that this names. */
  readonly adapter: Adapter;
  readonly config: ModelConfig;
  readonly version: number;
  readonly modelDirectory: string;
  readonly versionDirectory: string;
  /** The path of the model file. It is empty for a backend that needs none. */
  readonly file: string;
  /** The entry file of each runtime package that the model needs. */
  readonly packages: Partial<Record<RuntimePackage, string>>;
  /** The total size of the files in the version's folder. */
  readonly sizeBytes: number;
  readonly instanceName: string;
  readonly device: Device;
  readonly threads: number;
  /** This is set for a model that handles raw HTTP bodies. The layout's paths are relative to `root`. */
  readonly handler?: HandlerLayout & Partial<FormatSettings> & { readonly root: string };
}

/** Calls another model of the archive. It never rejects: a failure is returned in the result. */
export type CallModel = (model: string, version: number | undefined, request: ModelRequest) => Promise<ModelResult>;

/** The limits of a group of requests, for a stateless model that takes those that are waiting together. */
export interface Grouping {
  /** The total size of the inputs. */
  readonly maxBytes: number;
  /** The time that the group is expected to take. */
  readonly maxMs: number;
}

/** A model that a backend has loaded inside a Node worker process. */
export interface LoadedModel {
  /** The tensors that the model file declares, from which the front process completes the config. */
  readonly signature?: Signature;
  /** True for the user's code, whose tensors are then neither overwritten nor freed after their batch. */
  readonly mayKeepTensors?: true;
  readonly grouping?: Grouping;
  /** Runs a batch, and returns one result for each request, in the same order. */
  execute(requests: readonly ModelRequest[], call: CallModel): Promise<ModelResult[]>;
  unload(): Promise<void>;
}

export type Backend = (spec: ModelSpec) => Promise<LoadedModel>;
