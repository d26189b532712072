// Joins what is served, how it is hosted and the endpoint. It knows each of them only by its interface.
import { Tokenization } from 'aws-cdk-lib';
import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { DependencyGroup } from 'constructs';
import { logGroupOf } from '../../core/base/platform';
import type { VariantFacts } from '../../toolchain/deployment/smoke-plan';
import { reportAtSynthesis } from '../common/report';
import { addDeployFunction, type DeployProps } from '../deploy/add-deploy-function';
import type { DeployFunction } from '../deploy/deploy-function';
import { captureData, dataCaptureFindings } from '../endpoint/data-capture';
import type { DataCaptureOptions } from '../endpoint/data-capture-options';
import { type EndpointResources, putVariant } from '../endpoint/resources';
import type { Hosting } from '../hosting/hosting';
import type { ArchiveBinder } from '../model/archives/served-archives';
import { grantSources, HostingAccess } from '../model/execution-role';
import { isolationFindings } from '../model/isolation';
import { defineModel, type Model, type ModelProps } from '../model/model';
import { joinVpc, type NetworkProps } from '../model/network';
import { renewConfigWith } from '../updates/config-id';
import { UpdateGuard } from '../updates/rollback';
import type { UpdateStrategy } from '../updates/update-strategy';
import { describeForEmulator } from './describe-for-emulator';
import { type Monitoring, monitor } from './monitor';

export interface Composition {
  readonly props: ModelProps & NetworkProps & DeployProps & { readonly updateStrategy?: UpdateStrategy };
  readonly cfnModel: CfnModel;
  readonly bindArchives: ArchiveBinder;
  readonly hosting: Hosting;
  readonly dataCapture?: DataCaptureOptions;
}

/** What an endpoint exposes to its user, and what another variant builds on. */
export interface ComposedEndpoint {
  readonly model: Model;
  readonly access: HostingAccess;
  readonly monitoring: Monitoring;
  readonly deploy?: DeployFunction;
  /** The smoke tests of all its variants, which the autoscaling of each waits for. */
  readonly smokeTests: DependencyGroup;
  readonly guard?: UpdateGuard;
  readonly scalableTarget?: ScalableTarget;
}

/** Completes an endpoint and its model, and adds its deploy function, monitoring, update strategy and autoscaling. */
export function composeEndpoint(
  resources: EndpointResources,
  { props, cfnModel, bindArchives, hosting, dataCapture }: Composition,
): ComposedEndpoint {
  const { endpoint, name, role, config, cfnEndpoint } = resources;
  const { updateStrategy } = props;
  const logGroupName = logGroupOf(name);
  const access = new HostingAccess(endpoint, role, logGroupName);
  const vpc = joinVpc(endpoint, role, props);
  const model = defineModel(endpoint, cfnModel, {
    props,
    bindArchives,
    host: hosting,
    vpc,
    grant: (image, locations) => [access.policy, grantSources(endpoint, role, image, locations)],
  });
  describeForEmulator(cfnEndpoint, endpoint, model);
  putVariant(config, {
    variantName: endpoint.variantName,
    initialVariantWeight: 1,
    ...hosting.variantProperties(model),
  });
  hosting.configure(resources);
  if (dataCapture) captureData(resources, dataCapture);
  // These read the L1 constructs, so that what a user sets on them is checked too.
  reportAtSynthesis(endpoint, () => [
    ...model.served.configFindings(config),
    ...dataCaptureFindings(config),
    ...hosting.configFindings(config, model, endpoint.variantName),
    ...isolationFindings(model),
  ]);

  const properties = {
    EndpointName: name,
    ...factsOf(hosting),
    SteppedUpdate: updateStrategy?._steppedKind,
    HasGuardrails: updateStrategy && 'true',
  };
  const target = {
    endpointName: name,
    cfnEndpoint,
    logGroupName,
    invocation: hosting.invocation(name),
    preparation: { properties, before: cfnEndpoint },
    network: vpc && { vpc, placed: cfnModel },
  };
  const deploy = addDeployFunction(endpoint, target, props, { model, host: hosting, capacity: hosting.capacity });
  const monitoring = monitor(
    {
      endpoint,
      hosting,
      model,
      deploy,
      logs: { groupName: logGroupName, metricsName: name },
      requestCount: (period) => hosting.requestCount(endpoint, { period }),
    },
    props.monitoring,
  );
  const guard = updateStrategy && new UpdateGuard(resources, updateStrategy, hosting, monitoring.alarms);
  const scalableTarget = hosting.createScaling(resources);
  // SageMaker can neither remove a scaled variant nor change its instance type, so scaling that began beside a failing
  // smoke test would stop the rollback.
  const smokeTests = new DependencyGroup(...(deploy?.smokeTest ? [deploy.smokeTest] : []));
  scalableTarget?.node.addDependency(smokeTests);
  renewConfigWith(config, cfnEndpoint, updateStrategy?._alarms ?? []);
  return { model, access, monitoring, deploy, smokeTests, guard, scalableTarget };
}

export function factsOf({
  hardwareName,
  capacity,
}: Pick<Hosting, 'hardwareName' | 'capacity'>): Omit<VariantFacts, 'Name'> {
  return {
    InstanceType: hardwareName,
    IsScaled: String(capacity.isAutoScaled),
    MinInstances: Tokenization.stringifyNumber(capacity.minimum),
  };
}
