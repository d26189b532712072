// The contract that each folder of core/formats implements. docs/architecture.md explains how to add a format.

import type { Finding } from '../base/findings';
import type { SettingTable } from '../base/setting';
import type { ModelConfig } from '../config/types';
import type { Manifest } from '../files/manifest';
import type { ModelFiles } from '../files/model-files';
import type { AwsRepository } from '../python/aws-images';
import type { Choices } from '../python/framework-version';
import type { AwsContainer } from './aws-container';
import type { CodeScope, ModelCode } from './calls';
import type { ArchiveLayout, ModelDescription, RuntimePackage } from './description';

/** The worker code that loads and runs a format's models, and the packages that it needs for every model. */
export type Adapter =
  /** A class in runtime/python/smserve_worker. `module` is dotted, and relative to that package. */
  | {
      readonly runsIn: 'python';
      readonly module: string;
      readonly className: string;
      readonly packages: readonly string[];
      /**
       * Set where workers may be forked from a process that has imported `module`, and these too if it has them. None of
       * them may start a thread or CUDA as it is imported.
       */
      readonly preloads?: readonly string[];
    }
  /** The entry that has the format's backend name in the table of runtime/workers/node-worker.ts. */
  | { readonly runsIn: 'node'; readonly packages: readonly RuntimePackage[] }
  /** The front process schedules the model's steps itself, so it has no worker. Only ensembles do this. */
  | { readonly runsIn: 'front' };

/** What the image gets when users declare a backend, because their archives cannot be read at synthesis. */
export interface ImageBackend {
  /** The value of the `backends` prop and of `--backend`. Formats that share a name share one Python environment. */
  readonly name: string;
  /** The Python packages that such archives usually import, beside the adapter's own. */
  readonly extraPackages?: readonly string[];
  /** The AWS image that such archives were made for. Naming it in `compatibleWith` declares this backend. */
  readonly awsRepository?: AwsRepository;
  /** The versions to prefer for them, where the newest would not do. */
  readonly pins?: readonly string[];
  readonly aptPackages?: readonly string[];
}

/** How an archive is to be served, as far as that decides the version of a framework. */
export interface VersionTarget extends Choices {
  /** Set where one of AWS's containers serves the archive in place of the bundled runtime. */
  readonly container?: AwsContainer;
}

interface FormatBase {
  /** The format's name in configs, logs and `smserve check`. It never changes once released. */
  readonly backend: string;
  readonly adapter: Adapter;
  /**
   * `used` runs on a GPU if there is one, `offered` is code that is told of a GPU and may ignore it, and `declined` runs
   * on the CPU even if its config asks for a GPU.
   */
  readonly gpu: 'never' | 'declined' | 'offered' | 'used' | 'required';
  /** A native engine keeps no state, runs a batch as one joined request, and can use many threads for it. */
  readonly isEngine: boolean;
  /** Whether it runs the user's own code, so that each worker holds its own copy of whatever that code loads. */
  readonly runsCode: boolean;
  /** The AWS container that can also serve it, if one can. */
  readonly awsContainer: AwsContainer['kind'] | undefined;
  /** Undefined for a format that needs no package in the image. */
  readonly imageBackend: ImageBackend | undefined;
  /** Checks a model's files without running them, and returns it with the findings and with what the files told. */
  readonly inspect: (files: ModelFiles, model: ModelDescription) => ModelDescription;
  /** For a format whose code is a class, which the server makes one instance of. */
  readonly entryClass?: {
    /** With no name, it is the script's last class that has any of the methods, unless a function stands in for it. */
    readonly name?: string;
    readonly methods: Signatures;
    /** The method that handles a request. Those after it are called only by the base class's version of it. */
    readonly entryMethod: string;
  };
  /** For a format whose code is plain functions, which the server calls in this order. */
  readonly entryFunctions?: Signatures;
  /** Checks that the framework version which will serve a model can load it. */
  readonly checkVersions?: (model: ModelDescription, target: VersionTarget) => Iterable<Finding>;
  /**
   * The name that a model file gets when users give it alone, in place of an archive. It is matched by extension. In
   * Triton's layout, a folder's only file of that extension stands in for it too.
   */
  readonly loneFile?: string;
}

/** A config field that changes how only some backends behave. Every other backend refuses or ignores it. */
export type OptionalField =
  'model_transaction_policy.decoupled' | 'sequence_batching.iterative_sequence' | 'optimization.graph';

/** A format in Triton's layout: a model folder with a `config.pbtxt`, whose requests and responses are tensors. */
export interface TensorFormat extends FormatBase {
  readonly takes: 'tensors';
  /** The values of a config's `platform` that select it. `file` is set where that also decides the model file. */
  readonly platforms: readonly { readonly name: string; readonly file?: string }[];
  /** The names that its model file may have, in order of preference. Empty where it needs none. */
  readonly modelFiles: readonly string[];
  /** The config parameters that it reads. With `any`, the user's code or the adapter checks them. */
  readonly parameters: readonly string[] | 'any';
  /** The optional config fields that it acts on. */
  readonly optionalFields: readonly OptionalField[];
  /** What a made-up request holds: zeros and a short text, any text, or an encoded image. */
  readonly sampleInput: 'values' | 'text' | 'image';
  /** Other values of a config's `backend` that select it. */
  readonly aliases?: readonly string[];
  /** Set where only a config can select it, because other models often keep a file of the same name. */
  readonly needsConfig?: true;
  /** Set where small models are safe to run in one process together, which saves the memory of a process for each. */
  readonly canShareProcess?: true;
  /** Set where Triton has dropped the backend: the last release that has it, and the framework's name for messages. */
  readonly lastInTriton?: { readonly release: string; readonly framework: string };
  /** Whether a folder with no config certainly holds such a model, and not just a file of the same name. */
  readonly holdsModel?: (files: ModelFiles, folder: string) => boolean;
  /** For a model file that may be a folder: the file to load, and other paths that hold its weights. */
  readonly locateFile?: (files: ModelFiles, path: string) => { file: string; weights?: readonly string[] };
  /** The path of a packed Python environment that the config names, which then replaces ours. */
  readonly ownEnvironment?: (config: ModelConfig) => string | undefined;
  /** For a format that runs the user's code: what that code imports, and which models it calls. */
  readonly readCode?: (files: ModelFiles, model: ModelDescription, scope: CodeScope) => ModelCode;
}

/** One place in an archive where a format may find its layout. */
export interface LayoutCandidate<Values = object> extends Pick<Choices, 'compatibleWith' | 'requirements'> {
  readonly files: ModelFiles;
  /** The folder to try as the top of the archive. */
  readonly top: string;
  /** Every folder that is tried in turn: the root, and each folder that only wraps the next. */
  readonly tops: readonly string[];
  /** The value of SAGEMAKER_PROGRAM, which names the inference script. */
  readonly program?: string;
  /** Whether `top` also holds a model in Triton's layout, which a stray weights file must not displace. */
  readonly holdsTensorModel: boolean;
  /** Set where only the code can be read, because the archive is in a bucket. Its missing files are then no mistake. */
  readonly isArchiveUnseen: boolean;
  readonly manifest: Manifest;
  /** The values of the formats' `layoutSettings`. */
  readonly settings: Partial<Values>;
  /** Set on a multi-model endpoint. */
  readonly isOneOfMany: boolean;
}

/** The environment variables of the AWS container that a format replaces. */
export interface ContainerVariables {
  /** The ones that we honour. The adapter receives their values, and docs/settings.md lists them. */
  readonly settings: SettingTable;
  /** The ones that set the request timeout, in order of precedence. */
  readonly timeouts: readonly string[];
  /** Matches all of the container's variables, so that one which we ignore is named in the log. */
  readonly pattern: RegExp;
}

/** What the server passes to the user's code, by the names that AWS's and Triton's documentation give it. */
export type Parameter =
  | 'model_dir'
  | 'version_dir'
  | 'model'
  | 'input_data'
  | 'content_type'
  | 'data'
  | 'prediction'
  | 'accept'
  | 'context'
  | 'response'
  | 'args'
  | 'requests';

/** The parameters of some functions by their names, in the order in which the server calls them. */
export type Signatures = Readonly<Record<string, readonly Parameter[]>>;

/** The functions that a format calls in the user's inference script. */
export interface ScriptHooks {
  /** The hooks that mark a script as one of this format's. */
  readonly names: readonly string[];
  /** Hooks that are called too, but that say nothing about a script's format. */
  readonly otherNames?: readonly string[];
  /** What each of those hooks is called with. */
  readonly parameters: Signatures;
  /** Whether a hook may declare one parameter more, which then gets the context. */
  readonly mayTakeContext?: true;
  /** The hook that, once defined, is called in place of all the others. */
  readonly replacesAll?: string;
}

/** How a format's variables, or the archive's own config, set a model's batching and workers. */
export interface Tuning {
  /** The model, with its batching written into its config. */
  readonly model: ModelDescription;
  /** The total number of workers, where the user set one. */
  readonly workers?: number;
  readonly maxWorkers?: number;
  readonly timeoutSeconds?: number;
}

/** One input of a made-up request. */
export interface SampleInput {
  readonly name: string;
  /** The datatype as a request names it, such as FP32. */
  readonly datatype: string;
  readonly shape: readonly number[];
  readonly isImage: boolean;
}

/** A request that is made up from what a model declares, for when the user has given no real one. */
export interface SampleRequest {
  readonly inputs: readonly SampleInput[];
  /** What the response holds, where the model declares that. */
  readonly outputs?: readonly SampleInput[];
  readonly contentType: string;
  /** Set where any working model of this kind accepts the request, so that a refusal is a failure. */
  readonly mustSucceed?: boolean;
  /** Writes the body. It is a function so that callers can first see from `inputs` that it would be too large. */
  readonly body: () => string | Buffer;
}

/** What a model that takes HTTP bodies takes and gives as a step of a pipeline. What is left out is not known. */
export interface StepForm {
  /** The rows as a JSON list, as CSV, as a JSON list under the key `inputs`, or each as a file of its own. */
  readonly body: 'json' | 'csv' | 'inputs' | 'file';
  readonly input: StepTensor;
  /** Where the response has an object for each row, each output is the member of that name. */
  readonly outputs: readonly StepTensor[];
}

export interface StepTensor {
  readonly name: string;
  /** The datatype as a request names it, such as FP32. */
  readonly datatype?: string;
  /** The whole shape, with -1 for the rows and for any other dynamic dimension. */
  readonly shape?: readonly number[];
}

/**
 * The format of one of AWS's framework containers. The archive's layout selects it, and its adapter, the handler,
 * takes and returns HTTP bodies. `Values` is the settings that its functions read.
 */
export interface HandlerFormat<Values> extends FormatBase {
  readonly takes: 'bodies';
  /** Describes the archive if it has this format's layout. The first format in the registry that does so wins. */
  readonly recognise: (candidate: LayoutCandidate<Values>) => ArchiveLayout | undefined;
  readonly variables: ContainerVariables;
  /** The names of the settings that `recognise` reads. It is given no others. */
  readonly layoutSettings?: readonly string[];
  /** Undefined for a format that calls no script's functions by name. */
  readonly hooks: ScriptHooks | undefined;
  /** Lists what was read leniently, where AWS's container would have failed or ignored a file. */
  readonly repairs: (top: string, model: ModelDescription) => Iterable<Finding>;
  readonly tune: (model: ModelDescription, settings: Values) => Tuning;
  /** Returns undefined where the archive does not tell what a request looks like. */
  readonly sampleRequest: (model: ModelDescription, settings: Partial<Values>) => SampleRequest | undefined;
  /** How a pipeline hands it rows. It is undefined for a model that cannot be a step. */
  readonly asStep: ((model: ModelDescription) => StepForm) | undefined;
  /** Names the variable that makes a model download its weights as it loads, if that is set. */
  readonly downloadVariable?: (settings: Partial<Values>) => string | undefined;
  /** Set where each model has a manifest that names its code and requirements, so that an archive may hold several. */
  readonly hasManifest?: true;
  /** The hooks that show a script to be meant for this model, although its file name keeps it from being loaded. */
  readonly misnamedScriptHooks?: readonly string[];
  /** Whether the numbered folders in `folder` are this format's model versions, and so do not just wrap the archive. */
  readonly holdsVersions?: (files: ModelFiles, folder: string) => boolean;
}
