import { ServingError } from './errors';
import { quote } from './text';

export type Environment = Readonly<Record<string, string | undefined>>;

export const TRITON_PREFIX = 'SAGEMAKER_TRITON_';

/** Workers leave the rest of memory to requests in flight. Synthesis infers by this, and the runtime holds to it. */
export const MEMORY_SHARE_FOR_WORKERS = 0.8;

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
  timeoutSeconds: { variables: ['SMSERVE_TIMEOUT_SECONDS'], type: positiveUpTo(86_400), fallback: 60 },
  memoryLimitMb: { variables: ['SMSERVE_MEMORY_LIMIT_MB'], type: positiveUpTo(2 ** 24) },
  maxBodyMb: { variables: ['SMSERVE_MAX_BODY_MB'], type: positiveUpTo(2048), fallback: 64 },
  logLevel: { variables: ['SMSERVE_LOG_LEVEL'], type: oneOf('debug', 'info', 'warn', 'error'), fallback: 'info' },
  gpuFallback: { variables: ['SMSERVE_GPU_FALLBACK'], type: flag, fallback: false },
  modelRevision: { variables: ['SMSERVE_MODEL_REVISION'], type: text },
  host: { variables: ['SMSERVE_HOST'], type: text, fallback: '127.0.0.1' },
  port: { variables: ['SAGEMAKER_BIND_TO_PORT'], type: portNumber, fallback: 8080 },
  multiModel: { variables: ['SAGEMAKER_MULTI_MODEL'], type: flag, fallback: false },
  python: { variables: ['SMSERVE_PYTHON'], type: text, perMachine: true },
  cacheDirectory: { variables: ['SMSERVE_CACHE_DIR'], type: text, perMachine: true },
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
  return Object.fromEntries(entries) as Settings;
}

/** Whether a variable belongs to an endpoint, so that a shell must not leak it into the endpoint's local copy. */
export function isEndpointVariable(variable: string): boolean {
  const owner = Object.values<Setting<unknown>>(SETTINGS).find((setting) => setting.variables.includes(variable));
  return owner ? !owner.perMachine : variable.startsWith(TRITON_PREFIX);
}
