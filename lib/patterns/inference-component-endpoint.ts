import { Lazy } from 'aws-cdk-lib';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { reportAtSynthesis, reportingFor } from '../common/report';
import { addDeployFunction } from '../deploy/add-deploy-function';
import type { GrantInvokeOptions } from '../endpoint/endpoint-reference';
import { endpointArnOf } from '../endpoint/names';
import { putVariant } from '../endpoint/resources';
import { ComponentFleet } from '../hosting/components/component-fleet';
import { REAL_TIME_INVOCATION } from '../hosting/hosting';
import { checkInstanceType } from '../hosting/instances/check-instance-type';
import type { InstanceType } from '../hosting/instances/instance-type';
import { encryptVolume } from '../hosting/instances/volume';
import { HostingAccess } from '../model/execution-role';
import { connectionsOf, joinVpc, placeInVpc } from '../model/network';
import type { MonitoringOptions } from '../monitoring/monitoring-options';
import { type ComponentParent, ComposedComponent } from './compose-component';
import { factsOf } from './compose-endpoint';
import { describeForEmulator } from './describe-for-emulator';
import { HostedEndpoint } from './hosted-endpoint';
import type { InferenceComponent, InferenceComponentProps } from './inference-component';
import { monitor } from './monitor';
import type { EndpointOptions, FleetOptions, SecurityOptions } from './shared-options';

/** Props for an `InferenceComponentEndpoint`. */
export interface InferenceComponentEndpointProps extends EndpointOptions, FleetOptions, SecurityOptions {
  /** The instance type. */
  readonly instanceType: InstanceType;

  /**
   * The minimum number of instances. At 0, the last one stops once every component has scaled to zero copies.
   * @default 1
   */
  readonly minInstances?: number;

  /**
   * The maximum number of instances. Leave room for the new copies that an update starts beside the old ones.
   * @default - `minInstances`, and at least 1
   */
  readonly maxInstances?: number;

  /**
   * The alarm on the instances' memory, and the dashboard. Its other options are the defaults of the components.
   * @default - alarms with no action, and no dashboard
   */
  readonly monitoring?: MonitoringOptions;
}

/** The props of a component or of another endpoint. The type has none of them, but a JavaScript caller may pass one. */
const MISPLACED_PROPS: Readonly<Record<string, string>> = {
  model: 'give it to addComponent',
  code: 'give it to addComponent',
  runtime: 'give it to addComponent',
  environment: 'give it to addComponent',
  smokeTest: 'give it to addComponent',
  updateStrategy: 'give it to addComponent',
  autoScaling: 'set minInstances and maxInstances here, and give autoScaling to addComponent',
  instanceCount: 'set minInstances',
  asyncInference: 'use a SingleModelEndpoint',
  dataCapture: 'use a SingleModelEndpoint',
};

/**
 * An endpoint whose instances are shared by inference components. Each component has its own container and its own
 * number of copies, and SageMaker starts and stops instances to hold them, down to zero.
 */
export class InferenceComponentEndpoint extends HostedEndpoint implements IConnectable {
  /** The type of its instances. */
  public readonly instanceType: InstanceType;

  private readonly parent: ComponentParent;
  private readonly added: InferenceComponent[] = [];
  private readonly callers: IGrantable[] = [];

  public constructor(scope: Construct, id: string, props: InferenceComponentEndpointProps) {
    super(scope, id, props);
    this.parent = reportingFor(this, () => this.compose(props));
    this.instanceType = props.instanceType;
  }

  /** Its components, in the order in which they were added. */
  public get components(): InferenceComponent[] {
    return [...this.added];
  }

  /** The network connections of its components. It throws unless the endpoint is in a VPC. */
  public get connections(): Connections {
    return connectionsOf(this, this.parent.vpc);
  }

  /** Adds an inference component, which serves one archive: a single model, or a whole ensemble. */
  public addComponent(id: string, props: InferenceComponentProps): InferenceComponent {
    // Components have a scope of their own, so that no id of the user's can clash with one of the endpoint's children.
    const scope = this.node.tryFindChild('Components') ?? new Construct(this, 'Components');
    const component = new ComposedComponent(scope, id, this.parent, props ?? {});
    // One at a time, they never compete for the room that an update needs, nor find the endpoint busy adding instances.
    const previous = this.added.at(-1);
    if (previous) component.cfnInferenceComponent.node.addDependency(previous.cfnInferenceComponent);
    this.added.push(component);
    this.putVariant(this.parent.fleet);
    for (const caller of this.callers) component.grantInvoke(caller);
    return component;
  }

  /** Lets a principal invoke every component of this endpoint, also those that are added later. */
  public override grantInvoke(grantee: IGrantable, options: GrantInvokeOptions = {}): Grant {
    if (options.targetModels)
      throw new Error(`${this.node.path}: targetModels is for a multi-model endpoint; call grantInvoke on a component`);
    this.callers.push(grantee);
    // The endpoint waits for its own role's policies, so those cannot refer to it.
    const arn = grantee.grantPrincipal === this.role ? endpointArnOf(this, this._plainName) : this.endpointArn;
    const ofEndpoint = Grant.addToPrincipal({ grantee, actions: ['sagemaker:InvokeEndpoint'], resourceArns: [arn] });
    return this.added.reduce((grant, each) => grant.combine(each.grantInvoke(grantee)), ofEndpoint);
  }

  private compose(props: InferenceComponentEndpointProps): ComponentParent {
    checkInstanceType(this, props?.instanceType);
    for (const [prop, value] of Object.entries(props))
      if (Object.hasOwn(MISPLACED_PROPS, prop) && value !== undefined)
        throw new Error(`an InferenceComponentEndpoint takes no ${prop}; ${MISPLACED_PROPS[prop]}`);
    const fleet = new ComponentFleet(props);
    for (const type of fleet.fleet.fallbacks) checkInstanceType(this, type);

    const { _resources: resources, role, logGroupName } = this;
    const { name, config, cfnEndpoint } = resources;
    // With no model in the variant, the config holds what a model otherwise does.
    const access = new HostingAccess(this, role, logGroupName);
    const vpc = joinVpc(this, role, props);
    config.executionRoleArn = role.roleArn;
    config.enableNetworkIsolation = props.enableNetworkIsolation;
    config.node.addDependency(access.policy);
    if (vpc) placeInVpc(config, vpc);
    if (props.volumeEncryptionKey) encryptVolume(resources, props.volumeEncryptionKey);
    this.putVariant(fleet);
    describeForEmulator(cfnEndpoint, this);
    reportAtSynthesis(this, () => [...fleet.findings(config, this.variantName)]);

    const properties = {
      EndpointName: name,
      ...factsOf({ hardwareName: fleet.fleet.name, capacity: fleet.capacity }),
      Components: Lazy.string({ produce: () => JSON.stringify(fleet.room) }),
    };
    const target = {
      endpointName: name,
      cfnEndpoint,
      logGroupName,
      invocation: REAL_TIME_INVOCATION,
      preparation: { properties, before: cfnEndpoint },
      network: vpc && { vpc, placed: config },
    };
    addDeployFunction(this, target, props);
    // Requests are counted for each component, so the idle alarm is theirs.
    this._monitoring = monitor({ endpoint: this, hosting: fleet }, { ...props.monitoring, maxIdleTime: undefined });
    return { resources, props, fleet, access, vpc, dashboard: this.dashboard };
  }

  private putVariant(fleet: ComponentFleet): void {
    putVariant(this.cfnEndpointConfig, { variantName: this.variantName, ...fleet.variantProperties() });
  }
}
