// From an endpoint's props and archives to the container that SageMaker runs.
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { readSettings, type SettingName, type Settings } from '../../core/settings/settings';
import { gpuFindings } from '../../toolchain/preflight/instance';
import { INSTANCE_TYPES } from '../../toolchain/preflight/instance-table';
import { report } from '../common/report';
import { type ArchiveBinder, modelsOf, type ServedArchives } from './archives/served-archives';
import { translateVariables } from './aws-variables';
import type { ContainerHost } from './container-host';
import { ContainerEnvironment } from './environment/container-environment';
import { inferWorkersPerVcpu } from './inferred-workers';
import { gpuTargetOf } from './runtime/bundled-image';
import { Runtime } from './runtime/runtime';
import type { RuntimeDefinition, ServingImage } from './runtime/serving-image';

export interface ContainerProps {
  readonly runtime?: Runtime;
  readonly environment?: Record<string, string>;
  readonly workersPerVcpu?: number;
  readonly modelRevision?: string;
}

export interface BoundContainer {
  readonly definition: CfnModel.ContainerDefinitionProperty;
  readonly runtime: RuntimeDefinition;
  readonly image: ServingImage;
  readonly served: ServedArchives;
  /** The runtime's settings, as far as the variables are known at synthesis. */
  readonly settings: Settings;
}

/** Checks the archives against the runtime and the host, and works out the container's image and variables. */
export function bindContainer(
  scope: Construct,
  props: ContainerProps,
  bindArchives: ArchiveBinder,
  host: ContainerHost,
): BoundContainer {
  const { machine } = host;
  const runtime = (props.runtime ?? Runtime.bundled())._definition;
  const environment = new ContainerEnvironment(props.environment);
  environment.setFromProp('workersPerVcpu', props.workersPerVcpu);
  environment.setFromProp('modelRevision', props.modelRevision);
  for (const [setting, value] of Object.entries(host.defaultSettings)) environment.infer(setting as SettingName, value);

  const { awsContainer, buildOptions } = runtime;
  const { pythonVersion, frameworkVersions, requirements = [] } = buildOptions ?? {};
  const facts = INSTANCE_TYPES.get(machine.name);
  const instance = facts && { ...facts, name: machine.name };
  const deployment = {
    instance,
    gpu: buildOptions && gpuTargetOf({ ...buildOptions, machine }),
    requirements,
    frameworkVersions,
    isPrebuilt: !buildOptions,
    isAsync: host.hasLargePayloads,
  };
  const served = bindArchives(scope, { environment, pythonVersion, awsContainer, deployment });
  const models = modelsOf(served);
  environment.infer('workersPerVcpu', String(inferWorkersPerVcpu(models, machine)));
  if (awsContainer) translateVariables(awsContainer, { scope, environment, served, machine });
  const settings = readSettings(environment.knownVariables);
  report(scope, [...environment.findings, ...(instance ? gpuFindings(instance, models, settings, requirements) : [])]);

  const image = runtime.bindImage(scope, machine, served.assets);
  const definition = { image: image.uri, environment: environment.render(), ...served.containerProperties };
  return { definition, runtime, image, served, settings };
}
