// From an endpoint's props and models to the container that SageMaker runs.
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { readSettings, type Settings } from '../../core/settings/settings';
import { gpuFindings } from '../../toolchain/preflight/instance';
import { INSTANCE_TYPES } from '../../toolchain/preflight/instance-table';
import type { EndpointBaseProps } from '../endpoint-props';
import type { InstanceType } from '../instance-type';
import type { Runtime } from '../runtime';
import { translateVariables } from './aws-variables';
import { gpuTargetOf } from './bundled-image';
import { ContainerEnvironment } from './environment';
import { inferWorkersPerVcpu } from './inferred-workers';
import { report } from './report';
import type { EndpointKind, ServedModels } from './served-models';
import type { ServingImage } from './serving-image';

export interface BoundContainer {
  readonly definition: CfnModel.ContainerDefinitionProperty;
  readonly image: ServingImage;
  readonly served: ServedModels;
  readonly settings: Settings;
}

export function bindContainer(
  scope: Construct,
  props: EndpointBaseProps,
  runtime: Runtime,
  kind: EndpointKind,
): BoundContainer {
  const { instanceType } = props;
  const { isMultiModel, asyncInference } = kind;
  const environment = new ContainerEnvironment(props.environment);
  environment.setFromProp('workersPerVcpu', props.workersPerVcpu);
  environment.setFromProp('modelRevision', props.modelRevision);
  if (asyncInference) inferAsyncLimits(environment, instanceType);

  const { awsContainer, buildOptions } = runtime._definition;
  const { pythonVersion, frameworkVersions, requirements = [] } = buildOptions ?? {};
  const container = awsContainer && { ...awsContainer, isMultiModel };
  const facts = INSTANCE_TYPES.get(instanceType.name);
  const instance = facts && { ...facts, name: instanceType.name };
  const gpu = buildOptions && gpuTargetOf({ ...buildOptions, instanceType });
  const deployment = {
    instance,
    gpu,
    requirements,
    frameworkVersions,
    container,
    isPrebuilt: !buildOptions,
    isAsync: asyncInference !== undefined,
  };
  const served = kind.bindModels({ environment, pythonVersion, deployment });
  const models = served.archives?.flatMap(({ description }) => description.models) ?? [];
  environment.infer('workersPerVcpu', String(inferWorkersPerVcpu(models, instanceType)));
  if (container) translateVariables(container, { scope, environment, served, instanceType });
  const settings = readSettings(environment.knownVariables);
  report(scope, [...environment.findings, ...(instance ? gpuFindings(instance, models, settings, requirements) : [])]);

  const image = runtime._definition.bindImage(scope, instanceType, served.archives);
  const s3Uri = `s3://${served.bucket.bucketName}/${served.key}`;
  const data = served.isUncompressed
    ? { modelDataSource: { s3DataSource: { s3Uri, s3DataType: 'S3Prefix', compressionType: 'None' } } }
    : { modelDataUrl: s3Uri };
  const definition = {
    image: image.uri,
    mode: isMultiModel ? 'MultiModel' : 'SingleModel',
    environment: environment.render(),
    ...data,
  };
  return { definition, image, served, settings };
}

/**
 * SageMaker allows an hour and 1 GB. A request that the queue refuses is lost, so the queue gets an eighth of the memory,
 * which lets all bodies together take half.
 */
function inferAsyncLimits(environment: ContainerEnvironment, { name }: InstanceType): void {
  environment.infer('timeoutSeconds', '3600');
  environment.infer('maxBodyMb', '1024');
  environment.infer('maxQueueMb', String(Math.max(1024, (INSTANCE_TYPES.get(name)?.memoryGib ?? 0) * 128)));
}
