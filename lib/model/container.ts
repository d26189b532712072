// From an endpoint's props and archives to the container that SageMaker runs.
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { describeOptionsOf } from '../../core/archive/describe';
import { formatOf } from '../../core/formats/registry';
import { readSettings, type SettingName, type Settings } from '../../core/settings/settings';
import { gpuFindings } from '../../toolchain/preflight/instance';
import { variableLimitFindings } from '../../toolchain/preflight/limits';
import { resourceNeedsOf } from '../../toolchain/preflight/resource-needs';
import { instanceOf, type Machine } from '../common/machine';
import { report, warn } from '../common/report';
import { type ArchiveBinder, type Binding, modelsOf, type ServedArchives } from './archives/served-archives';
import { dropOwnVariables, translateVariables } from './aws-variables';
import { type BoundCode, bindCode } from './code/bind-code';
import type { ModelCode } from './code/model-code';
import type { ContainerHost } from './container-host';
import { ContainerEnvironment } from './environment/container-environment';
import { inferWorkersPerVcpu } from './inferred-workers';
import { gpuTargetOf } from './runtime/bundled-image';
import { Runtime } from './runtime/runtime';
import type { RuntimeDefinition, ServingImage } from './runtime/serving-image';

const HUB_TOKENS = ['HF_API_TOKEN', 'HF_TOKEN', 'HUGGING_FACE_HUB_TOKEN'];

export interface ContainerProps {
  readonly runtime?: Runtime;
  readonly code?: ModelCode;
  readonly environment?: Record<string, string>;
  readonly workersPerVcpu?: number;
  readonly modelRevision?: string;
}

export interface BoundContainer {
  readonly definition: CfnModel.ContainerDefinitionProperty;
  readonly runtime: RuntimeDefinition;
  readonly image: ServingImage;
  readonly served: ServedArchives;
  readonly code: BoundCode;
  /** The hardware that the container gets, which is less than the host's machine where the host allots a share. */
  readonly machine: Machine;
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
  const { fallbacks = [] } = host;
  const runtime = (props.runtime ?? Runtime.bundled())._definition;
  const environment = new ContainerEnvironment(props.environment);
  environment.setFromProp('workersPerVcpu', props.workersPerVcpu);
  environment.setFromProp('modelRevision', props.modelRevision);
  inferAll(environment, host.defaultSettings);

  for (const variable of HUB_TOKENS.filter((name) => name in environment.knownVariables))
    warn(
      scope,
      'tokenInTemplate',
      `environment.${variable} shows the token in the template and the console; use ModelSource.fromHuggingFace, and set HF_TOKEN only where you synthesise`,
    );
  const code = bindCode(scope, props.code, runtime, environment);

  const { awsContainer, buildOptions } = runtime;
  const { compatibleWith, frameworkVersions, requirements = [] } = buildOptions ?? {};
  const hardwareOf = (machine: Machine) => ({
    instance: instanceOf(machine),
    gpu: buildOptions && gpuTargetOf({ ...buildOptions, machine }),
  });
  const deployment = {
    ...hardwareOf(host.machine),
    fallbacks: fallbacks.map(hardwareOf),
    requirements,
    frameworkVersions,
    compatibleWith,
    isPrebuilt: !buildOptions,
    pythonVersion: buildOptions?.pythonVersion,
    resolveAsOf: buildOptions?.resolveAsOf,
    isAsync: host.hasLargePayloads,
    isServerless: host.isServerless,
    unresolvedVariables: Object.keys(props.environment ?? {}).filter((name) => !(name in environment.knownVariables)),
  };
  const served = bindArchives(scope, {
    environment,
    reading: readingFor(runtime, environment, code),
    awsContainer,
    deployment,
  });
  const models = modelsOf(served);
  // Triton runs on the GPU what the bundled runtime declines to, and an archive in a bucket may need it.
  const mayUseGpu =
    !served.assets || code.isUnseen || (awsContainer && models.some((model) => formatOf(model).gpu === 'declined'));
  const isRead = !mayUseGpu && models.length > 0 && !models.some(({ handler }) => handler?.download);
  const { machine, ...allotment } = host.allot?.((most) =>
    isRead ? resourceNeedsOf(models, most, readSettings(environment.knownVariables), requirements) : undefined,
  ) ?? { machine: host.machine };
  if (!awsContainer && !runtime.hasOtherServer) inferAll(environment, allotment.settings ?? {});
  const workersPerVcpu =
    allotment.workersPerVcpu ?? Math.min(...[machine, ...fallbacks].map((each) => inferWorkersPerVcpu(models, each)));
  environment.infer('workersPerVcpu', String(workersPerVcpu));
  if (awsContainer) translateVariables(awsContainer, { scope, environment, served, machine });
  if (runtime.hasOtherServer) dropOwnVariables(scope, environment, 'this container');
  const settings = readSettings(environment.knownVariables);
  const instance = instanceOf(machine);
  const idleGpu = instance && !mayUseGpu ? gpuFindings(instance, models, settings, requirements) : [];
  const limits = variableLimitFindings(props.environment ?? {}, {
    isAsync: host.hasLargePayloads,
    isMultiModel: !served.loadsAtStart,
    hasOtherServer: Boolean(awsContainer ?? runtime.hasOtherServer),
  });
  report(scope, [...environment.findings, ...idleGpu, ...limits, ...(allotment.findings ?? [])]);

  // An archive that could not be read without its code may need any backend, as one in a bucket may.
  const known = served.assets?.every(({ description }) => description.models.length > 0) ? served.assets : undefined;
  const image = runtime.bindImage(scope, machine, served.location ? known : [], {
    codeFolder: code.folder,
    unseen: served.unseen,
  });
  const definition = { image: image.uri, environment: environment.render(), ...served.containerProperties };
  return { definition, runtime, image, served, code, machine, settings };
}

function inferAll(environment: ContainerEnvironment, settings: ContainerHost['defaultSettings']): void {
  for (const [setting, value] of Object.entries(settings)) environment.infer(setting as SettingName, value);
}

function readingFor(
  runtime: RuntimeDefinition,
  environment: ContainerEnvironment,
  code: BoundCode,
): Binding['reading'] {
  const { awsContainer, buildOptions = {}, hasOtherServer } = runtime;
  const { pythonVersion, resolveAsOf, requirements, frameworkVersions, compatibleWith } = buildOptions;
  return {
    ...describeOptionsOf(readSettings(environment.knownVariables)),
    pythonVersion,
    resolveAsOf,
    requirements,
    frameworkVersions,
    // AWS's PyTorch container runs any script that has its hooks, whichever container that was written for.
    compatibleWith: awsContainer?.kind === 'pytorch' ? 'pytorch-inference' : compatibleWith,
    isForAwsContainer: awsContainer !== undefined,
    codeFolder: code.folder,
    isCodeUnseen: code.isUnseen,
    isOpaque: hasOtherServer,
  };
}
