// The runtime's settings, in the variables that each of AWS's containers reads.

import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { quote, suggest } from '../../core/base/text';
import { handlerFormatOf } from '../../core/formats/registry';
import type { AwsContainer } from '../../core/model/aws-container';
import { type SettingName, variableOf } from '../../core/settings/settings';
import { readTritonFlags } from '../../core/triton/variables';
import type { InstanceType } from '../instance-type';
import type { ContainerEnvironment } from './environment';
import { warn } from './report';
import type { ServedModels } from './served-models';

const TRITON_ARGUMENTS = 'SAGEMAKER_TRITON_ADDITIONAL_ARGS';
const FIRST_TRITON_WITH_ARGUMENTS = '23.07';

export interface Translation {
  readonly scope: Construct;
  readonly environment: ContainerEnvironment;
  readonly served: ServedModels;
  readonly instanceType: InstanceType;
}

/** Replaces each of our variables with the container's own. */
export function translateVariables(container: AwsContainer, translation: Translation): void {
  const { scope, environment } = translation;
  ({ triton, pytorch, tensorflow })[container.kind](translation, container);
  for (const setting of [
    'defaultModel',
    'preloadModels',
    'workersPerVcpu',
    'timeoutSeconds',
    'maxBodyMb',
    'maxQueueMb',
  ] satisfies SettingName[]) {
    const left = environment.take(setting);
    if (left?.isGiven)
      warn(scope, 'unusedSetting', `${left.source} has no effect on AWS's ${container.kind} container; remove it`);
  }
}

function triton({ environment }: Translation, { version = '', isMultiModel }: AwsContainer): void {
  if (isMultiModel) return;
  const entry = environment.take('defaultModel');
  if (entry) environment.write('SAGEMAKER_TRITON_DEFAULT_MODEL_NAME', entry.value);
  const flagged = readTritonFlags(environment.knownVariables).loadModels.map(({ name }) => name);
  const names = (environment.take('preloadModels')?.value ?? '').split(',').flatMap((name) => name.trim() || []);
  const flags = flagged.includes('*')
    ? []
    : names.filter((name) => !flagged.includes(name)).map((name) => `--load-model=${name}`);
  if (flags.length === 0) return;
  // Earlier images have no variable for flags, but paste this one into the command line.
  if (version >= FIRST_TRITON_WITH_ARGUMENTS) environment.append(TRITON_ARGUMENTS, flags);
  else environment.append('SAGEMAKER_TRITON_LOG_INFO', flags, 'true');
}

function pytorch(translation: Translation): void {
  const { environment, served, instanceType } = translation;
  // A worker holds a copy of the model, so a GPU has room for about one.
  setWorkers(
    translation,
    'torchWorkers',
    'SAGEMAKER_MODEL_SERVER_WORKERS',
    instanceType.hasGpu ? instanceType.gpus : undefined,
  );
  moveSetting(environment, 'timeoutSeconds', ['SAGEMAKER_MODEL_SERVER_TIMEOUT']);
  moveSetting(environment, 'maxBodyMb', ['TS_MAX_REQUEST_SIZE', 'TS_MAX_RESPONSE_SIZE'], 2 ** 20);
  const models = served.archives?.flatMap(({ description }) => description.models) ?? [];
  if (models.some((model) => handlerFormatOf(model)?.hasManifest && model.python?.requirements.lines.length))
    environment.write('TS_INSTALL_PY_DEP_PER_MODEL', 'true');
}

function tensorflow(translation: Translation, { isMultiModel }: AwsContainer): void {
  const { environment, served } = translation;
  setWorkers(translation, 'tfsHandlerWorkers', 'SAGEMAKER_GUNICORN_WORKERS');
  moveSetting(environment, 'timeoutSeconds', ['SAGEMAKER_GUNICORN_TIMEOUT_SECONDS']);
  const names = [...new Set(served.archives?.[0]?.entry?.handler?.savedModels?.map(({ name }) => name))].sort();
  const chosen = environment.read('tfsDefaultModel');
  if (isMultiModel || names.length === 0) return;
  if (chosen !== undefined && !names.includes(chosen))
    throw new Error(
      `${environment.sourceOf('tfsDefaultModel')} names ${quote(chosen)}, which is not a SavedModel of the archive; ${suggest(chosen, names)}`,
    );
  // The container would take the first in the order of the disk.
  environment.infer('tfsDefaultModel', names[0] ?? '');
}

/** `usual` is the count where the user has asked for none, if that is not by the vCPUs. */
function setWorkers(
  { environment, served, instanceType }: Translation,
  setting: 'torchWorkers' | 'tfsHandlerWorkers',
  variable: string,
  usual?: number,
): void {
  const { value = '1', isGiven = false, source = '' } = environment.take('workersPerVcpu') ?? {};
  if (isGiven && (Token.isUnresolved(value) || !instanceType.vcpus))
    throw new Error(
      `${source} cannot be turned into a number of workers on ${instanceType.name} at synthesis; set ${variable} in environment`,
    );
  // On a multi-model endpoint the count is for each archive.
  if (!instanceType.vcpus || (!isGiven && served.isMultiModel)) return;
  const count = (isGiven ? undefined : usual) ?? Math.max(1, Math.round(Number(value) * instanceType.vcpus));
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
