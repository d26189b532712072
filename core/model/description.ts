import type { ErrorData } from '../base/errors';
import type { Finding } from '../base/findings';
import type { Signature } from '../config/signature';
import type { ConfigSource } from '../config/source';
import type { ModelConfig } from '../config/types';
import type { PythonNeeds } from '../python/needs';
import type { CodeFacts } from './code';

// Paths are relative to the top of the archive, with forward slashes. A description is plain data: it crosses
// processes and is cached.

/** An npm package that the runtime's own manifest pins. Native packages cannot go into the server bundle. */
export type RuntimePackage = 'onnxruntime-node' | 'sharp' | 'tokenizers' | 'jiti';

/** What a model file's header says about the program that wrote it. */
export interface FileHeader {
  /** The version of the library that wrote the file, where the header records it. */
  readonly builtWith?: string;
  /** Whether an exporter has put metadata of its own before the format's first byte. */
  readonly hasPrefix?: boolean;
  /** The version of ONNX's file format. */
  readonly irVersion?: number;
  /** The version of each of its operator sets, by domain. */
  readonly opsets?: Readonly<Record<string, number>>;
}

export interface ModelVersion {
  readonly version: number;
  readonly directory: string;
  /** The model file, where the backend has one. */
  readonly file?: string;
  readonly sizeBytes: number;
  /** For an engine, the size of the files that it is certain to load into memory. */
  readonly weightBytes?: number;
  /** The config with its gaps filled, where that can be known without loading the model. */
  readonly config?: ModelConfig;
  /** Set for a format whose files load only on some versions of its engine, such as a TensorRT plan. */
  readonly header?: FileHeader;
}

export interface SavedModel {
  readonly name: string;
  readonly version: number;
  readonly directory: string;
  /** The SavedModel's `serving_default` signature. */
  readonly signature?: Signature;
}

/** The worker, batching and timeout settings in a TorchServe model's YAML config. */
export interface HandlerTuning {
  readonly minWorkers?: number;
  readonly maxWorkers?: number;
  readonly batchSize?: number;
  /** The longest wait for a batch to fill, in milliseconds. */
  readonly maxBatchDelay?: number;
  /** The request timeout, in seconds. */
  readonly responseTimeout?: number;
}

/** The parts of an archive that was made for one of AWS's framework containers. The adapter receives all of them. */
export interface HandlerLayout {
  /** The user's script, if there is one. Its path is absolute where the code is kept apart from the archive. */
  readonly script?: string;
  /** A handler that comes with TorchServe, used in place of a script. */
  readonly module?: string;
  /** The function that a TorchServe manifest names. */
  readonly entryFunction?: string;
  readonly importPath: readonly string[];
  readonly savedModels?: readonly SavedModel[];
  readonly configFile?: string;
  readonly tuning?: HandlerTuning;
  /** The files that the format loads itself, where no `model_fn` does. */
  readonly modelFiles?: readonly string[];
  /** Set where the script decodes request bodies itself, in place of the format's default hook. */
  readonly readsBodies?: boolean;
  /** The number of columns that a tabular model takes, where its file tells. */
  readonly featureCount?: number;
  /** Set where a column may be text or a category, so that a row of numbers may be refused. */
  readonly mayTakeText?: boolean;
  /** The token that a fill-mask model fills in. */
  readonly maskToken?: string;
  /** The task of a Hugging Face pipeline. */
  readonly task?: string;
  /** The name of the model that is downloaded at load, in place of the archive's weights. */
  readonly download?: string;
  /** What the default loader fetches from the Hub, besides the archive's weights, and the file that asks for it. */
  readonly hubReference?: { readonly file: string; readonly what: string };
}

/** What the start of an environment that a model brings with it shows. */
export interface PackedEnvironment {
  readonly file: string;
  readonly platform?: string;
  /** Its major and minor version of Python. */
  readonly python?: string;
  /** Whether the model also brings Triton's stub, built for that Python. */
  readonly hasStub: boolean;
}

export interface ModelDescription {
  readonly name: string;
  readonly directory: string;
  readonly backend: string;
  /** The config as the user wrote it. Each version may also have a completed one. */
  readonly config: ModelConfig;
  readonly source: ConfigSource;
  /** The versions that the version policy serves, oldest first. */
  readonly versions: readonly ModelVersion[];
  /** An ensemble's steps, or the models of the archive that this one's code calls. */
  readonly calls: readonly string[];
  readonly packages: readonly RuntimePackage[];
  /** The Debian packages that the image needs for it. */
  readonly aptPackages?: readonly string[];
  /** Set for a model that runs in Python, unless it brings an environment of its own. */
  readonly python?: PythonNeeds;
  /** Set only before a deployment, for a model that does bring one. */
  readonly packedEnvironment?: PackedEnvironment;
  /** Set for a model that takes HTTP bodies. */
  readonly handler?: HandlerLayout;
  /** Set for a model that runs the user's code. */
  readonly code?: CodeFacts;
  readonly findings: readonly Finding[];
  /** The findings that stop the model from loading, as one error. It is thrown only once something needs the model. */
  readonly problem?: ErrorData;
}

/** What an archive holds, whatever its layout. */
export interface ArchiveDescription {
  /** The folder that holds the models, inside any folders that only wrap it. */
  readonly top: string;
  readonly models: readonly ModelDescription[];
  /** The entry model, where the archive's manifest names one. */
  readonly defaultModel?: string;
  /** The findings that belong to the archive as a whole, and not to one model. */
  readonly findings: readonly Finding[];
}

/** The description of an archive that was not read. */
export const UNREAD: ArchiveDescription = { top: '', models: [], findings: [] };

/** What an archive's layout gives, before its models are checked. */
export type ArchiveLayout = Pick<ArchiveDescription, 'top' | 'models'>;

/** The name of the one tensor in a handler's requests and responses, which holds the bytes of an HTTP body. */
export const BODY_TENSOR = 'body';
