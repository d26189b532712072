import type { ModelConfig } from '../../core/config/types';
import type { BackendName } from '../../core/formats/registry';
import type { HandlerLayout, RuntimePackage } from '../../core/model/description';
import type { Device } from '../../core/serving/placement';
import type { SettingName, Settings } from '../../core/settings/settings';
import type { ModelRequest, ModelResult } from '../tensors/inference';

/** The settings that handlers read in their workers. */
export const HANDLER_SETTINGS = [
  'defaultAccept',
  'torchDecodesInput',
  'tfsDefaultModel',
  'tfsIntraOpThreads',
  'tfsInterOpThreads',
  'tfsHandlerThreads',
] as const satisfies SettingName[];

/** Everything that a worker needs to load one copy of a model. Paths are absolute. */
export interface ModelSpec {
  readonly backend: BackendName;
  readonly config: ModelConfig;
  readonly version: number;
  readonly modelDirectory: string;
  readonly versionDirectory: string;
  /** Empty for a backend that has no model file. */
  readonly file: string;
  /** The entry file of each runtime package that the model needs. */
  readonly packages: Partial<Record<RuntimePackage, string>>;
  /** Of its version's files. */
  readonly sizeBytes: number;
  readonly instanceName: string;
  readonly device: Device;
  readonly threads: number;
  /** For a model that takes HTTP bodies. Its paths start from `root`. */
  readonly handler?: HandlerLayout & Partial<Settings> & { readonly root: string };
}

/** Calls another model of the archive. A failure comes back in the result. */
export type CallModel = (model: string, version: number | undefined, request: ModelRequest) => Promise<ModelResult>;

/** One loaded copy of a model, inside a Node worker. */
export interface LoadedModel {
  /** The config with its gaps filled from the model file, where the backend can do that. */
  readonly config?: ModelConfig;
  /** Answers each request of a batch, in order. */
  execute(requests: readonly ModelRequest[], call: CallModel): Promise<ModelResult[]>;
  unload(): Promise<void>;
}

export type Backend = (spec: ModelSpec) => Promise<LoadedModel>;
