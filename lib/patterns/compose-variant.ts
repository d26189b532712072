// Adds a production variant or a shadow variant to an endpoint that is complete.
import { Annotations } from 'aws-cdk-lib';
import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { Construct } from 'constructs';
import { logGroupOf } from '../../core/base/platform';
import { reportAtSynthesis, reportingFor } from '../common/report';
import { addDeployFunction } from '../deploy/add-deploy-function';
import type { DeployFunction } from '../deploy/deploy-function';
import { type EndpointResources, putVariant } from '../endpoint/resources';
import type { Hosting } from '../hosting/hosting';
import { checkInstanceType } from '../hosting/instances/check-instance-type';
import type { InstanceType } from '../hosting/instances/instance-type';
import { applyNewWeights } from '../hosting/instances/scaling';
import { RealTimeHosting } from '../hosting/real-time/real-time-hosting';
import { bindSingleArchive } from '../model/archives/bind-single-archive';
import { grantAddedSources } from '../model/execution-role';
import { isolationFindings } from '../model/isolation';
import { createModel, defineModel, type Model } from '../model/model';
import { type ComposedEndpoint, factsOf } from './compose-endpoint';
import { describeForEmulator } from './describe-for-emulator';
import type { EndpointBaseProps } from './endpoint-props';
import { monitor } from './monitor';
import { ProductionVariant } from './production-variant';
import { type AddedVariant, checkVariant, withEndpointDefaults } from './variant-rules';

/** The endpoint that a variant is added to. */
export interface VariantParent {
  readonly resources: EndpointResources;
  readonly props: EndpointBaseProps;
  readonly composed: ComposedEndpoint;
}

export function addVariantTo(parent: VariantParent, added: AddedVariant): ProductionVariant {
  const { resources, props, composed } = parent;
  const { endpoint } = resources;
  reportingFor(endpoint, () => checkVariant(resources, props, composed.model.served, added));
  // Variants have a scope of their own, so that no name of the user's can clash with one of the endpoint's children.
  const scope = endpoint.node.tryFindChild('Variants') ?? new Construct(endpoint, 'Variants');
  return new ComposedVariant(scope, parent, added);
}

class ComposedVariant extends ProductionVariant {
  readonly endpointName: string;
  readonly endpointArn: string;
  readonly instanceType: InstanceType;
  readonly cfnModel: CfnModel;
  alarms: Alarm[] = [];
  dashboard?: Dashboard;
  scalableTarget?: ScalableTarget;
  protected readonly _plainName: string;

  constructor(
    scope: Construct,
    private readonly parent: VariantParent,
    private readonly added: AddedVariant,
  ) {
    super(scope, added.id, added.id);
    const { endpoint, name, role } = parent.resources;
    this.endpointName = endpoint.endpointName;
    this.endpointArn = endpoint.endpointArn;
    this._plainName = name;
    this.instanceType = added.props?.instanceType ?? parent.props.instanceType;
    // SageMaker requires an endpoint's models to have the same network.
    this.cfnModel = createModel(this, role, parent.props.enableNetworkIsolation);
    reportingFor(this, () => this.compose());
  }

  private compose(): void {
    const { parent, variantName, cfnModel } = this;
    const { composed } = parent;
    const { config, cfnEndpoint, endpoint } = parent.resources;
    const { settled: props, inherited } = withEndpointDefaults(this.added.props ?? {}, parent.props);
    if (inherited.length > 0)
      Annotations.of(this).addInfo(`it has the endpoint's ${inherited.join(', ')}; inheritContainer: false stops that`);
    checkInstanceType(this, props.instanceType);
    const hosting = new RealTimeHosting(props);
    for (const type of hosting.fallbacks) checkInstanceType(this, type);

    const model = defineModel(this, cfnModel, {
      props,
      bindArchives: (scope, binding) => bindSingleArchive(scope, props, binding),
      host: hosting,
      vpc: composed.model.vpc,
      grant: (image, locations) => [
        composed.access.policy,
        ...grantAddedSources(this, parent.resources, image, locations),
      ],
    });
    describeForEmulator(cfnModel, this, model);
    const { weight: initialVariantWeight = 1 } = props;
    putVariant(config, { variantName, initialVariantWeight, ...hosting.variantProperties(model) }, this.added.isShadow);
    const resources = { ...parent.resources, endpoint: this };
    hosting.configure(resources);
    reportAtSynthesis(this, () => [...hosting.configFindings(config, model, variantName), ...isolationFindings(model)]);

    composed.deploy?.addVariant({ Name: variantName, ...factsOf(hosting) }, endpoint.variantName);
    const deploy = this.addSmokeTest(props, model, hosting);
    const parentDashboard = composed.monitoring.dashboard;
    const { alarms, dashboard } = monitor(
      { endpoint: this, hosting, model, deploy, parentDashboard },
      props.monitoring,
    );
    this.alarms = alarms.map(({ alarm }) => alarm);
    this.dashboard = dashboard;
    // A shadow variant is there to show whether it fails, so its alarms roll nothing back.
    if (!this.added.isShadow) composed.guard?.addVariant(this, hosting.capacity, alarms);
    if (deploy?.smokeTest) composed.smokeTests.add(deploy.smokeTest);
    this.scalableTarget = hosting.createScaling(resources);
    this.scalableTarget?.node.addDependency(composed.smokeTests);
    applyNewWeights(cfnEndpoint);
  }

  private addSmokeTest(props: AddedVariant['props'], model: Model, hosting: Hosting): DeployFunction | undefined {
    const { name, cfnEndpoint } = this.parent.resources;
    const { isShadow } = this.added;
    if (isShadow && (model.runtime.awsContainer || model.runtime.hasOtherServer)) {
      Annotations.of(this).addInfo("a shadow variant's smoke test needs this package's runtime, so it has none");
      return undefined;
    }
    const invocation = { ...hosting.invocation(name), variables: { VARIANT_NAME: this.variantName } };
    return addDeployFunction(
      this,
      { endpointName: name, cfnEndpoint, logGroupName: logGroupOf(name), invocation },
      { ...props, deployFunction: this.parent.props.deployFunction },
      { model, host: hosting, capacity: hosting.capacity, shadowShare: isShadow ? (props.weight ?? 1) : undefined },
    );
  }
}
