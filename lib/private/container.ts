// From an endpoint's props and models to the container that SageMaker runs.
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { gpuFindings } from '../../core/checks/instance';
import { INSTANCE_TYPES } from '../../core/instance-table';
import { readSettings, type Settings } from '../../core/settings';
import type { EndpointBaseProps } from '../endpoint-props';
import type { Runtime } from '../runtime';
import { translateVariables } from './aws-variables';
import { ContainerEnvironment } from './environment';
import { inferWorkersPerVcpu } from './inferred-workers';
import { report } from './report';
import type { EndpointKind, ServedModels } from './served-models';
import type { ServingImage } from './serving-image';

/** SageMaker's limits on an asynchronous request. */
const ASYNC_LIMITS = { timeoutSeconds: '3600', maxBodyMb: '1024' };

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
  if (asyncInference)
    for (const setting of ['timeoutSeconds', 'maxBodyMb'] as const) environment.infer(setting, ASYNC_LIMITS[setting]);

  const { awsContainer, buildOptions: { pythonVersion, requirements = [] } = {} } = runtime._definition;
  const container = awsContainer && { ...awsContainer, isMultiModel };
  const facts = INSTANCE_TYPES.get(instanceType.name);
  const instance = facts && { ...facts, name: instanceType.name };
  const deployment = { instance, requirements, container, isAsync: asyncInference !== undefined };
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
