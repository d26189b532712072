import { ServingError } from './errors';
import { DEFAULT_VERSIONS, FRAMEWORKS, type FrameworkVersions, isFramework } from './python/frameworks';
import { quote } from './text';

export type Environment = Readonly<Record<string, string | undefined>>;

export const TRITON_PREFIX = 'SAGEMAKER_TRITON_';

/** The variables of AWS's TensorFlow and PyTorch containers. Those of ts-node only look alike. */
const FRAMEWORK_VARIABLE =
  /^(SAGEMAKER_(TFS|TS|GUNICORN|NGINX|MODEL_SERVER|MULTI_MODEL_UNIVERSAL)_|TS_(?!NODE_)|CA_REPOSITORY_ARN$)/;

/** Workers leave the rest of memory to requests in flight. Synthesis infers by this, and the runtime holds to it. */
export const MEMORY_SHARE_FOR_WORKERS = 0.8;

const BODIES_IN_A_QUEUE = 2;

interface ValueType<T> {
  /** What a valid value looks like, for error messages. */
  readonly expected: string;
  /** Gives undefined for a value that is not valid. */
  parse(text: string): T | undefined;
}

interface Setting<T> {
  /** Our name first, then those of the AWS containers that we replace. The first that is set counts. */
  readonly variables: readonly [string, ...string[]];
  readonly type: ValueType<T>;
  readonly fallback?: T;
  /** It describes the machine and not the endpoint, so `smserve local` takes it from the shell. */
  readonly perMachine?: true;
  /** It decides what the image holds, so it is an option of the runtime and not a variable of the endpoint. */
  readonly inImage?: true;
}

const text: ValueType<string> = { expected: 'text', parse: (value) => value };

const names: ValueType<string[]> = {
  expected: 'names separated by commas',
  parse: (value) => value.split(',').flatMap((name) => name.trim() || []),
};

const flag: ValueType<boolean> = {
  expected: 'true or false',
  parse: (value) => (/^(true|1)$/i.test(value) ? true : /^(false|0)$/i.test(value) ? false : undefined),
};

function positiveUpTo(most: number): ValueType<number> {
  return {
    expected: `a number above 0 and at most ${most}`,
    parse: (value) => (Number(value) > 0 && Number(value) <= most ? Number(value) : undefined),
  };
}

function wholeUpTo(most: number, least = 1): ValueType<number> {
  return {
    expected: `a whole number from ${least} to ${most}`,
    parse: (value) =>
      /^\d+$/.test(value) && Number(value) >= least && Number(value) <= most ? Number(value) : undefined,
  };
}

function matching(pattern: RegExp, expected: string): ValueType<string> {
  return { expected, parse: (value) => pattern.exec(value)?.[0] };
}

const frameworkVersions: ValueType<FrameworkVersions> = {
  expected: `versions such as torch=2.5.1, for any of ${FRAMEWORKS.join(', ')}, separated by commas`,
  parse(value) {
    const pairs = value.split(',').map((pair) => /^\s*(\w+)==?(\d[\w.+]*)\s*$/.exec(pair)?.slice(1) ?? ['']);
    return pairs.every(([name = '']) => isFramework(name)) ? Object.fromEntries(pairs) : undefined;
  },
};

const requirementLines: ValueType<string[]> = {
  expected: 'requirements such as librosa==0.11.0, one on each line',
  parse(value) {
    const lines = value.split('\n').flatMap((line) => line.trim() || []);
    return lines.every((line) => /^[a-z\d]/i.test(line) && !line.endsWith('.txt')) ? lines : undefined;
  },
};

/** As in AWS's containers, 0 leaves the choice to the server. */
const countOrAutomatic = wholeUpTo(1024, 0);

function oneOf<const T extends string>(...choices: T[]): ValueType<T> {
  return { expected: `one of ${choices.join(', ')}`, parse: (value) => choices.find((c) => c === value.toLowerCase()) };
}

export const portNumber: ValueType<number> = {
  expected: 'a port number from 0 to 65535',
  parse: (value) => (/^\d+$/.test(value) && Number(value) <= 65535 ? Number(value) : undefined),
};

/** Every variable that the runtime reads. The constructs write from this table, and docs/settings.md lists it. */
export const SETTINGS = {
  defaultModel: { variables: ['SMSERVE_DEFAULT_MODEL', 'SAGEMAKER_TRITON_DEFAULT_MODEL_NAME'], type: text },
  preloadModels: { variables: ['SMSERVE_PRELOAD_MODELS'], type: names },
  inferenceType: {
    variables: ['SAGEMAKER_TRITON_INFERENCE_TYPE'],
    type: oneOf('infer', 'generate', 'generate_stream'),
    fallback: 'infer',
  },
  workersPerVcpu: { variables: ['SMSERVE_WORKERS_PER_VCPU'], type: positiveUpTo(64), fallback: 1 },
  timeoutSeconds: {
    variables: [
      'SMSERVE_TIMEOUT_SECONDS',
      'SAGEMAKER_TS_RESPONSE_TIMEOUT',
      'TS_DEFAULT_RESPONSE_TIMEOUT',
      'SAGEMAKER_MODEL_SERVER_TIMEOUT',
      'SAGEMAKER_GUNICORN_TIMEOUT_SECONDS',
      'SAGEMAKER_NGINX_PROXY_READ_TIMEOUT_SECONDS',
    ],
    type: positiveUpTo(86_400),
    fallback: 60,
  },
  memoryLimitMb: { variables: ['SMSERVE_MEMORY_LIMIT_MB'], type: positiveUpTo(2 ** 24) },
  maxBodyMb: { variables: ['SMSERVE_MAX_BODY_MB'], type: positiveUpTo(2048), fallback: 64 },
  maxQueueSize: { variables: ['SMSERVE_MAX_QUEUE_SIZE'], type: wholeUpTo(1_000_000), fallback: 1024 },
  maxQueueMb: { variables: ['SMSERVE_MAX_QUEUE_MB'], type: positiveUpTo(2 ** 20), fallback: 256 },
  loadTimeoutSeconds: { variables: ['SMSERVE_LOAD_TIMEOUT_SECONDS'], type: positiveUpTo(86_400), fallback: 3600 },
  figuresSeconds: { variables: ['SMSERVE_FIGURES_SECONDS'], type: positiveUpTo(86_400), fallback: 60 },
  logLevel: { variables: ['SMSERVE_LOG_LEVEL'], type: oneOf('debug', 'info', 'warn', 'error'), fallback: 'info' },
  gpuFallback: { variables: ['SMSERVE_GPU_FALLBACK'], type: flag, fallback: false },
  modelRevision: { variables: ['SMSERVE_MODEL_REVISION'], type: text },
  host: { variables: ['SMSERVE_HOST'], type: text, fallback: '127.0.0.1' },
  port: { variables: ['SAGEMAKER_BIND_TO_PORT'], type: portNumber, fallback: 8080 },
  multiModel: { variables: ['SAGEMAKER_MULTI_MODEL'], type: flag, fallback: false },
  python: { variables: ['SMSERVE_PYTHON'], type: text, perMachine: true },
  cacheDirectory: { variables: ['SMSERVE_CACHE_DIR'], type: text, perMachine: true },
  pythonIndexCredentials: { variables: ['SMSERVE_PYTHON_INDEX_CREDENTIALS'], type: text, perMachine: true },

  pythonVersion: {
    variables: ['SMSERVE_PYTHON_VERSION'],
    type: matching(/^3\.([89]|[1-9]\d)(\.\d+)?$/, 'a version from 3.8 on, such as 3.12'),
    inImage: true,
  },
  cudaVersion: {
    variables: ['SMSERVE_CUDA_VERSION'],
    type: matching(/^1[2-9]\.\d+\.\d+$/, 'a version from 12 on with three parts, such as 12.8.1'),
    fallback: DEFAULT_VERSIONS.cuda,
    inImage: true,
  },
  frameworkVersions: { variables: ['SMSERVE_FRAMEWORK_VERSIONS'], type: frameworkVersions, inImage: true },
  requirements: { variables: ['SMSERVE_REQUIREMENTS'], type: requirementLines, inImage: true },
  pythonIndexUrl: {
    variables: ['SMSERVE_PYTHON_INDEX_URL'],
    type: matching(
      /^https?:\/\/[^\s/@]+(\/\S*)?$/,
      'an http or https address with no password in it; those go in SMSERVE_PYTHON_INDEX_CREDENTIALS',
    ),
    inImage: true,
  },

  // AWS's PyTorch container.
  program: { variables: ['SAGEMAKER_PROGRAM'], type: text },
  defaultAccept: { variables: ['SAGEMAKER_DEFAULT_INVOCATIONS_ACCEPT'], type: text, fallback: 'application/json' },
  torchWorkers: {
    variables: ['SAGEMAKER_TS_MIN_WORKERS', 'TS_DEFAULT_WORKERS_PER_MODEL', 'SAGEMAKER_MODEL_SERVER_WORKERS'],
    type: countOrAutomatic,
  },
  torchMaxWorkers: { variables: ['SAGEMAKER_TS_MAX_WORKERS'], type: countOrAutomatic },
  torchBatchSize: { variables: ['SAGEMAKER_TS_BATCH_SIZE'], type: wholeUpTo(65_536), fallback: 1 },
  torchBatchDelayMs: { variables: ['SAGEMAKER_TS_MAX_BATCH_DELAY'], type: wholeUpTo(3_600_000, 0), fallback: 100 },
  torchQueueSize: { variables: ['TS_JOB_QUEUE_SIZE'], type: wholeUpTo(2 ** 31 - 1) },
  torchDecodesInput: { variables: ['TS_DECODE_INPUT_REQUEST'], type: flag, fallback: false },

  // AWS's TensorFlow container.
  tfsDefaultModel: { variables: ['SAGEMAKER_TFS_DEFAULT_MODEL_NAME'], type: text },
  tfsWorkers: { variables: ['SAGEMAKER_TFS_INSTANCE_COUNT'], type: countOrAutomatic },
  tfsIntraOpThreads: { variables: ['SAGEMAKER_TFS_INTRA_OP_PARALLELISM'], type: countOrAutomatic },
  tfsInterOpThreads: { variables: ['SAGEMAKER_TFS_INTER_OP_PARALLELISM'], type: countOrAutomatic },
  tfsBatches: { variables: ['SAGEMAKER_TFS_ENABLE_BATCHING'], type: flag, fallback: false },
  tfsBatchSize: { variables: ['SAGEMAKER_TFS_MAX_BATCH_SIZE'], type: wholeUpTo(65_536), fallback: 8 },
  tfsBatchDelayMicroseconds: {
    variables: ['SAGEMAKER_TFS_BATCH_TIMEOUT_MICROS'],
    type: wholeUpTo(3_600_000_000, 0),
    fallback: 1000,
  },
  tfsQueuedBatches: { variables: ['SAGEMAKER_TFS_MAX_ENQUEUED_BATCHES'], type: wholeUpTo(2 ** 31 - 1) },
  tfsHandlerWorkers: { variables: ['SAGEMAKER_GUNICORN_WORKERS'], type: countOrAutomatic },
  tfsHandlerThreads: { variables: ['SAGEMAKER_GUNICORN_THREADS'], type: wholeUpTo(1024), fallback: 1 },
} as const satisfies Record<string, Setting<unknown>>;

export type SettingName = keyof typeof SETTINGS;

type ValueOf<S> = S extends { type: ValueType<infer T> }
  ? S extends { fallback: unknown }
    ? T
    : T | undefined
  : never;

export type Settings = { readonly [Name in SettingName]: ValueOf<(typeof SETTINGS)[Name]> };

/** The variable to write for a setting. */
export function variableOf(name: SettingName): string {
  return SETTINGS[name].variables[0];
}

/** The variables that give a setting a value. As in the AWS containers, an empty one counts as unset. */
export function variablesSet(name: SettingName, environment: Environment): string[] {
  return SETTINGS[name].variables.filter((variable) => environment[variable]?.trim());
}

export function readSetting<Name extends SettingName>(name: Name, environment: Environment): Settings[Name] {
  const setting: Setting<unknown> = SETTINGS[name];
  const [variable] = variablesSet(name, environment);
  if (variable === undefined) return setting.fallback as Settings[Name];
  const whole = (environment[variable] ?? '').trim();
  // Flags may follow the value in one of Triton's variables. triton-variables.ts reads those.
  const written = variable.startsWith(TRITON_PREFIX) ? whole.replace(/\s+--.*/s, '') : whole;
  const value = setting.type.parse(written);
  if (value === undefined) {
    throw new ServingError('SETTING_INVALID', `${variable} is ${quote(written)}; set it to ${setting.type.expected}`);
  }
  return value as Settings[Name];
}

export function readSettings(environment: Environment): Settings {
  const entries = (Object.keys(SETTINGS) as SettingName[]).map((name) => [name, readSetting(name, environment)]);
  const settings = Object.fromEntries(entries) as Settings;
  if (variablesSet('maxQueueMb', environment).length > 0) return settings;
  // Whoever allows larger bodies expects two of them to wait at once.
  return { ...settings, maxQueueMb: Math.max(settings.maxQueueMb, BODIES_IN_A_QUEUE * settings.maxBodyMb) };
}

/** Whether a variable belongs to an endpoint, so that a shell must not leak it into the endpoint's local copy. */
export function isEndpointVariable(variable: string): boolean {
  const owner = Object.values<Setting<unknown>>(SETTINGS).find((setting) => setting.variables.includes(variable));
  return owner ? !owner.perMachine : variable.startsWith(TRITON_PREFIX) || FRAMEWORK_VARIABLE.test(variable);
}

/** The variables of AWS's TensorFlow and PyTorch containers that are set, and that nothing here reads. */
export function unusedFrameworkVariables(environment: Environment): string[] {
  const known: readonly string[] = Object.values(SETTINGS).flatMap((setting) => setting.variables);
  return Object.keys(environment).filter((variable) => FRAMEWORK_VARIABLE.test(variable) && !known.includes(variable));
}

export const IMAGE_SETTINGS = (Object.keys(SETTINGS) as SettingName[]).filter((name) => 'inImage' in SETTINGS[name]);
