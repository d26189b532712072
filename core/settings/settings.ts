import { ServingError } from '../base/errors';
import { CODE_VARIABLE, GPU_FALLBACK_VARIABLE, MAX_RESPONSE_VARIABLE, PROGRAM_VARIABLE } from '../base/platform';
import type { Environment, Setting, SettingTable, ValuesOf, ValueType } from '../base/setting';
import {
  anyText,
  integerUpTo,
  matching,
  nameList,
  oneOf,
  portNumber,
  positiveUpTo,
  trueOrFalse,
} from '../base/setting';
import { quote } from '../base/text';
import { CONTAINER_VARIABLES, FORMAT_SETTINGS } from '../formats/registry';
import { awsImageName } from '../python/aws-images';
import { DEFAULT_VERSIONS, FRAMEWORKS, type FrameworkVersions, isFramework } from '../python/frameworks';

export const TRITON_PREFIX = 'SAGEMAKER_TRITON_';

/**
 * Workers may use this share of memory, and the rest is for requests in flight. Synthesis and the runtime both rely on
 * it.
 */
export const MEMORY_SHARE_FOR_WORKERS = 0.8;

const MIN_BODIES_PER_QUEUE = 2;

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

/** Every variable that the runtime reads. The constructs write from this table, and docs/settings.md lists it. */
export const SETTINGS = {
  defaultModel: { variables: ['SMSERVE_DEFAULT_MODEL', 'SAGEMAKER_TRITON_DEFAULT_MODEL_NAME'], type: anyText },
  preloadModels: { variables: ['SMSERVE_PRELOAD_MODELS'], type: nameList },
  inferenceType: {
    variables: ['SAGEMAKER_TRITON_INFERENCE_TYPE'],
    type: oneOf('infer', 'generate', 'generate_stream'),
    fallback: 'infer',
  },
  workersPerVcpu: { variables: ['SMSERVE_WORKERS_PER_VCPU'], type: positiveUpTo(64), fallback: 1 },
  vcpus: { variables: ['SMSERVE_VCPUS'], type: integerUpTo(1024) },
  maxWorkers: { variables: ['SMSERVE_MAX_WORKERS'], type: integerUpTo(512) },
  workersOnDemand: { variables: ['SMSERVE_WORKERS_ON_DEMAND'], type: trueOrFalse, fallback: false },
  extraFronts: { variables: ['SMSERVE_EXTRA_FRONTS'], type: integerUpTo(64, 0) },
  joinRequests: { variables: ['SMSERVE_JOIN_REQUESTS'], type: trueOrFalse, fallback: true },
  timeoutSeconds: {
    variables: ['SMSERVE_TIMEOUT_SECONDS', ...CONTAINER_VARIABLES.flatMap(({ timeouts }) => timeouts)],
    type: positiveUpTo(86_400),
    fallback: 60,
  },
  memoryLimitMb: { variables: ['SMSERVE_MEMORY_LIMIT_MB'], type: positiveUpTo(2 ** 24) },
  workerMemoryMb: { variables: ['SMSERVE_WORKER_MEMORY_MB'], type: positiveUpTo(2 ** 24) },
  sharedMemoryMb: { variables: ['SMSERVE_SHARED_MEMORY_MB'], type: integerUpTo(2 ** 24, 0) },
  maxBodyMb: { variables: ['SMSERVE_MAX_BODY_MB'], type: positiveUpTo(2048), fallback: 64 },
  maxResponseMb: { variables: [MAX_RESPONSE_VARIABLE], type: positiveUpTo(4000), fallback: 256 },
  maxQueueSize: { variables: ['SMSERVE_MAX_QUEUE_SIZE'], type: integerUpTo(1_000_000), fallback: 1024 },
  maxQueueMb: { variables: ['SMSERVE_MAX_QUEUE_MB'], type: positiveUpTo(2 ** 20), fallback: 256 },
  loadTimeoutSeconds: { variables: ['SMSERVE_LOAD_TIMEOUT_SECONDS'], type: positiveUpTo(86_400), fallback: 3600 },
  metricsSeconds: { variables: ['SMSERVE_FIGURES_SECONDS'], type: positiveUpTo(86_400), fallback: 60 },
  logLevel: { variables: ['SMSERVE_LOG_LEVEL'], type: oneOf('debug', 'info', 'warn', 'error'), fallback: 'info' },
  gpuFallback: { variables: [GPU_FALLBACK_VARIABLE], type: trueOrFalse, fallback: false },
  modelRevision: { variables: ['SMSERVE_MODEL_REVISION'], type: anyText },
  host: { variables: ['SMSERVE_HOST'], type: anyText, fallback: '127.0.0.1' },
  port: { variables: ['SAGEMAKER_BIND_TO_PORT'], type: portNumber, fallback: 8080 },
  multiModel: { variables: ['SAGEMAKER_MULTI_MODEL'], type: trueOrFalse, fallback: false },
  python: { variables: ['SMSERVE_PYTHON'], type: anyText, perMachine: true },
  cacheDirectory: { variables: ['SMSERVE_CACHE_DIR'], type: anyText, perMachine: true },
  pythonIndexCredentials: { variables: ['SMSERVE_PYTHON_INDEX_CREDENTIALS'], type: anyText, perMachine: true },

  pythonVersion: {
    variables: ['SMSERVE_PYTHON_VERSION'],
    type: matching(/^3\.([7-9]|[1-9]\d)(\.\d+)?$/, 'a version from 3.7 on, such as 3.12'),
    inImage: true,
  },
  compatibleWith: { variables: ['SMSERVE_COMPATIBLE_WITH'], type: awsImageName, inImage: true },
  resolveAsOf: {
    variables: ['SMSERVE_RESOLVE_AS_OF'],
    type: matching(/^(today|20\d\d-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01]))$/, 'a day such as 2023-03-01, or today'),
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

  program: { variables: [PROGRAM_VARIABLE], type: anyText },
  codeLocation: { variables: [CODE_VARIABLE], type: anyText },
  codeRequired: { variables: ['SMSERVE_CODE_REQUIRED'], type: trueOrFalse, fallback: false },
  ...FORMAT_SETTINGS,
} as const satisfies SettingTable;

export type SettingName = keyof typeof SETTINGS;

export type Settings = ValuesOf<typeof SETTINGS>;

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
  // Command-line flags may follow the value in one of Triton's variables, and core/triton/variables.ts reads those.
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
  // A user who raises the maximum body size expects two such requests to fit in a queue, and a response as large.
  const atLeast = (name: 'maxQueueMb' | 'maxResponseMb', bodies: number) =>
    variablesSet(name, environment).length > 0 ? settings[name] : Math.max(settings[name], bodies * settings.maxBodyMb);
  return {
    ...settings,
    maxQueueMb: atLeast('maxQueueMb', MIN_BODIES_PER_QUEUE),
    maxResponseMb: atLeast('maxResponseMb', 1),
  };
}

function isContainerVariable(variable: string): boolean {
  return CONTAINER_VARIABLES.some(({ pattern }) => pattern.test(variable));
}

/** Whether a variable belongs to an endpoint, so that a shell must not leak it into the endpoint's local copy. */
export function isEndpointVariable(variable: string): boolean {
  const owner = Object.values<Setting<unknown>>(SETTINGS).find((setting) => setting.variables.includes(variable));
  return owner ? !owner.perMachine : variable.startsWith(TRITON_PREFIX) || isContainerVariable(variable);
}

/** The variables of AWS's framework containers that are set, but that have no effect on the bundled runtime. */
export function unusedFrameworkVariables(environment: Environment): string[] {
  const known: readonly string[] = Object.values(SETTINGS).flatMap((setting) => setting.variables);
  return Object.keys(environment).filter((variable) => isContainerVariable(variable) && !known.includes(variable));
}

export const IMAGE_SETTINGS = (Object.keys(SETTINGS) as SettingName[]).filter((name) => 'inImage' in SETTINGS[name]);
