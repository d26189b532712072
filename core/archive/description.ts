import type { RuntimePackage } from '../backends';
import type { ModelConfig } from '../config/types';
import type { ErrorData } from '../errors';

// Paths are relative to the top of the archive, with forward slashes. A description is plain data: it crosses
// processes and is cached.

export interface ModelVersion {
  readonly version: number;
  readonly directory: string;
  /** The model file, where the backend has one. */
  readonly file?: string;
  readonly sizeBytes: number;
}

export interface ModelDescription {
  readonly name: string;
  readonly directory: string;
  readonly backend: string;
  readonly config: ModelConfig;
  /** The versions that the version policy serves, oldest first. */
  readonly versions: readonly ModelVersion[];
  /** An ensemble's steps, or the models of the archive that this one's code calls. */
  readonly calls: readonly string[];
  readonly packages: readonly RuntimePackage[];
  /** The `requirements.txt` files that apply to it. */
  readonly requirements: readonly string[];
  /** What is in its config or its folder, and has no effect. */
  readonly notices: readonly string[];
  /** Why it cannot load. This matters only once something needs the model. */
  readonly problem?: ErrorData;
}

/** What an archive holds, whatever its layout. */
export interface ArchiveDescription {
  readonly models: readonly ModelDescription[];
  /** The entry model, where the archive's manifest names one. */
  readonly defaultModel?: string;
}
