// Translates this package's settings into the environment variables that each of AWS's containers reads.
import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { quote, suggest } from '../../core/base/text';
import { handlerFormatOf } from '../../core/formats/registry';
import { type SettingName, variableOf } from '../../core/settings/settings';
import { readTritonFlags } from '../../core/triton/variables';
import type { Machine } from '../common/machine';
import { warn } from '../common/report';
import { modelsOf, type ServedArchives } from './archives/served-archives';
import type { ContainerEnvironment } from './environment/container-environment';
import type { RuntimeDefinition } from './runtime/serving-image';

type AwsContainer = NonNullable<RuntimeDefinition['awsContainer']>;

const TRITON_ARGUMENTS = 'SAGEMAKER_TRITON_ADDITIONAL_ARGS';
const FIRST_TRITON_WITH_ARGUMENTS = '23.07';

export interface Translation {
  readonly scope: Construct;
  readonly environment: ContainerEnvironment;
  readonly served: ServedArchives;
  readonly machine: Machine;
}

/** Replaces each of this package's variables with the container's own, and warns of one that has no counterpart. */
export function translateVariables(container: AwsContainer, translation: Translation): void {
  const { scope, environment } = translation;
  ({ triton, pytorch, tensorflow })[container.kind](translation, container);
  dropOwnVariables(scope, environment, `AWS's ${container.kind} container`);
}

/** Removes the variables that only this package's server reads, and warns of each that the user gave. */
export function dropOwnVariables(scope: Construct, environment: ContainerEnvironment, container: string): void {
  for (const setting of [
    'defaultModel',
    'preloadModels',
    'workersPerVcpu',
    'timeoutSeconds',
    'maxBodyMb',
    'maxResponseMb',
    'maxQueueMb',
  ] satisfies SettingName[]) {
    const left = environment.take(setting);
    if (left?.isGiven) warn(scope, 'unusedSetting', `${left.source} has no effect on ${container}; remove it`);
  }
}

function triton({ environment, served }: Translation, { version = '' }: AwsContainer): void {
  if (!served.loadsAtStart) return;
  const entry = environment.take('defaultModel');
  if (entry) environment.write('SAGEMAKER_TRITON_DEFAULT_MODEL_NAME', entry.value);
  const flagged = readTritonFlags(environment.knownVariables).loadModels.map(({ name }) => name);
  const names = (environment.take('preloadModels')?.value ?? '').split(',').flatMap((name) => name.trim() || []);
  const flags = flagged.includes('*')
    ? []
    : names.filter((name) => !flagged.includes(name)).map((name) => `--load-model=${name}`);
  if (flags.length === 0) return;
  // Earlier images have no variable for extra flags, but they paste the logging variable into the command line
  // unquoted.
  if (version >= FIRST_TRITON_WITH_ARGUMENTS) environment.append(TRITON_ARGUMENTS, flags);
  else environment.append('SAGEMAKER_TRITON_LOG_INFO', flags, 'true');
}

function pytorch(translation: Translation): void {
  const { environment, served, machine } = translation;
  // Each worker holds a copy of the model in GPU memory, so the default is one worker for each GPU.
  setWorkers(translation, 'torchWorkers', 'SAGEMAKER_MODEL_SERVER_WORKERS', machine.hasGpu ? machine.gpus : undefined);
  moveSetting(environment, 'timeoutSeconds', ['SAGEMAKER_MODEL_SERVER_TIMEOUT']);
  moveSetting(environment, 'maxBodyMb', ['TS_MAX_REQUEST_SIZE', 'TS_MAX_RESPONSE_SIZE'], 2 ** 20);
  const models = modelsOf(served);
  if (models.some((model) => handlerFormatOf(model)?.hasManifest && model.python?.requirements.lines.length))
    environment.write('TS_INSTALL_PY_DEP_PER_MODEL', 'true');
}

function tensorflow(translation: Translation): void {
  const { environment, served } = translation;
  setWorkers(translation, 'tfsHandlerWorkers', 'SAGEMAKER_GUNICORN_WORKERS');
  moveSetting(environment, 'timeoutSeconds', ['SAGEMAKER_GUNICORN_TIMEOUT_SECONDS']);
  const names = [...new Set(served.assets?.[0]?.entry?.handler?.savedModels?.map(({ name }) => name))].sort();
  const chosen = environment.read('tfsDefaultModel');
  if (!served.loadsAtStart || names.length === 0) return;
  if (chosen !== undefined && !names.includes(chosen))
    throw new Error(
      `${environment.sourceOf('tfsDefaultModel')} names ${quote(chosen)}, which is not a SavedModel of the archive; ${suggest(chosen, names)}`,
    );
  // Left to itself, the container takes the first that the file system lists, which may differ between instances.
  environment.infer('tfsDefaultModel', names[0] ?? '');
}

/** Turns `workersPerVcpu` into a number of workers. `defaultCount` replaces the inferred number, but not the user's. */
function setWorkers(
  { environment, served, machine }: Translation,
  setting: 'torchWorkers' | 'tfsHandlerWorkers',
  variable: string,
  defaultCount?: number,
): void {
  const { value = '1', isGiven = false, source = '' } = environment.take('workersPerVcpu') ?? {};
  if (isGiven && (Token.isUnresolved(value) || !machine.vcpus))
    throw new Error(
      `${source} cannot be turned into a number of workers on ${machine.name} at synthesis; set ${variable} in environment`,
    );
  // On a multi-model endpoint each archive gets this many workers, so only a number that the user asked for is set.
  if (!machine.vcpus || (!isGiven && !served.loadsAtStart)) return;
  const count = (isGiven ? undefined : defaultCount) ?? Math.max(1, Math.round(Number(value) * machine.vcpus));
  if (!environment.isSet(setting)) environment.write(variable, String(count));
  else if (isGiven && environment.read(setting) !== count)
    throw new Error(`${source} asks for ${count} workers, but ${environment.sourceOf(setting)} differs; keep one`);
}

function moveSetting(
  environment: ContainerEnvironment,
  setting: SettingName,
  variables: readonly string[],
  scale = 1,
): void {
  const text = environment.take(setting)?.value;
  if (text !== undefined && Token.isUnresolved(text))
    throw new Error(`${variableOf(setting)} is for the bundled runtime; set ${variables[0]}`);
  for (const variable of text === undefined ? [] : variables)
    environment.write(variable, String(Math.ceil(Number(text) * scale)));
}
