// Creates an inference component, with its model, deploy function, monitoring, update strategy and autoscaling.
import { createHash } from 'node:crypto';
import { CfnOutput, Size, Stack, Token } from 'aws-cdk-lib';
import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import { CfnInferenceComponent, type CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { componentLogGroupOf } from '../../core/base/platform';
import { quote } from '../../core/base/text';
import { reportAtSynthesis, reportingFor } from '../common/report';
import { addDeployFunction } from '../deploy/add-deploy-function';
import type { DeployFunction } from '../deploy/deploy-function';
import { locateComponentMetric } from '../endpoint/metric-location';
import { componentArnsOf, componentNameOf, endpointArnOf } from '../endpoint/names';
import type { EndpointResources } from '../endpoint/resources';
import type { ComponentFleet } from '../hosting/components/component-fleet';
import { ComponentMonitoring } from '../hosting/components/component-monitoring';
import { ComponentShare } from '../hosting/components/component-share';
import { copiesOf, scaleCopies } from '../hosting/components/copy-scaling';
import { type Capacity, REAL_TIME_INVOCATION } from '../hosting/hosting';
import { knownOr } from '../hosting/instances/capacity';
import { bindSingleArchive } from '../model/archives/bind-single-archive';
import { grantAddedSources, type HostingAccess } from '../model/execution-role';
import { isolationFindings } from '../model/isolation';
import { createModel, defineModel, type Model } from '../model/model';
import type { JoinedVpc } from '../model/network';
import { guardComponentUpdates } from '../updates/rollback';
import { describeForEmulator } from './describe-for-emulator';
import { InferenceComponent, type InferenceComponentProps } from './inference-component';
import { inheritMonitoring, monitor } from './monitor';
import type { EndpointOptions, HealthOptions, SecurityOptions } from './shared-options';

/** The endpoint that a component is added to. */
export interface ComponentParent {
  readonly resources: EndpointResources;
  readonly props: EndpointOptions & SecurityOptions & Pick<HealthOptions, 'monitoring'>;
  readonly fleet: ComponentFleet;
  readonly access: HostingAccess;
  readonly vpc?: JoinedVpc;
  readonly dashboard?: Dashboard;
}

export class ComposedComponent extends InferenceComponent {
  readonly endpointName: string;
  readonly endpointArn: string;
  readonly componentName: string;
  readonly componentArn: string;
  readonly logGroupName: string;
  readonly memory: Size;
  readonly cpuCores: number;
  readonly gpus: number;
  readonly cfnModel: CfnModel;
  readonly cfnInferenceComponent: CfnInferenceComponent;
  alarms: Alarm[] = [];
  dashboard?: Dashboard;
  scalableTarget?: ScalableTarget;
  protected readonly _plainName: string;

  constructor(
    scope: Construct,
    id: string,
    private readonly parent: ComponentParent,
    private readonly props: InferenceComponentProps,
  ) {
    super(scope, id);
    const { endpoint, name, role } = parent.resources;
    this.endpointName = endpoint.endpointName;
    this.endpointArn = endpoint.endpointArn;
    this.componentName = reportingFor(this, () => this.uniqueName(componentNameOf(this, name, props.componentName)));
    this._plainName = this.componentName;
    this._locateMetric = locateComponentMetric;
    this.logGroupName = componentLogGroupOf(this.componentName);
    this.cfnModel = createModel(this, role, parent.props.enableNetworkIsolation);

    const copies = reportingFor(this, () => copiesOf(props.copyCount, props.autoScaling));
    const share = reportingFor(this, () => new ComponentShare(props, parent.fleet.fleet.types));
    const model = reportingFor(this, () => this.defineModel(share));
    this.memory = Size.mebibytes(share.reservation.memoryMib);
    this.cpuCores = share.reservation.cores;
    this.gpus = share.reservation.gpus;
    this.cfnInferenceComponent = this.createResource(model, share, copies);
    this.componentArn = this.cfnInferenceComponent.ref;
    reportingFor(this, () => this.operate(model, share, copies));
    new CfnOutput(this, 'ComponentName', { value: this.componentName });
  }

  /** The endpoint waits for its own role's policies, so those must name it and its components without a reference. */
  protected _arnsFor({ grantPrincipal }: IGrantable): string[] {
    const { name, role } = this.parent.resources;
    return grantPrincipal === role
      ? [endpointArnOf(this, name), ...componentArnsOf(this, this.componentName)]
      : [this.endpointArn, this.componentArn];
  }

  /**
   * The end of the resource's logical id. SageMaker cannot rename a component or move it, and CloudFormation would try
   * to, unless the logical id changes.
   */
  private get identity(): string {
    const names = [this.node.addr, this.parent.resources.name, this.componentName];
    const known = names.map((text) => (Token.isUnresolved(text) ? '' : text));
    return createHash('sha256').update(JSON.stringify(known)).digest('hex').slice(0, 8).toUpperCase();
  }

  /** Names are unique in the region, so a clash with a component of any endpoint in the stack would fail the deploy. */
  private uniqueName(name: string): string {
    const other = Stack.of(this)
      .node.findAll()
      .find((each) => each instanceof InferenceComponent && each.componentName?.toLowerCase() === name.toLowerCase());
    if (other) throw new Error(`${other.node.path} has the name ${quote(name)} too; give another componentName`);
    return name;
  }

  private defineModel(share: ComponentShare): Model {
    const { props, parent } = this;
    parent.access.addLogGroup(this.logGroupName);
    const model = defineModel(this, this.cfnModel, {
      props,
      bindArchives: (scope, binding) => bindSingleArchive(scope, props, binding),
      host: share,
      vpc: parent.vpc,
      grant: (image, locations) => [
        parent.access.policy,
        ...grantAddedSources(this, parent.resources, image, locations),
      ],
    });
    describeForEmulator(this.cfnModel, this, model);
    reportAtSynthesis(this, () => isolationFindings(model));
    return model;
  }

  private createResource(model: Model, share: ComponentShare, copies: Capacity): CfnInferenceComponent {
    const { reservation, maxMemoryMib } = share;
    const resource = new CfnInferenceComponent(this, 'Resource', {
      inferenceComponentName: this.componentName,
      endpointName: this.endpointName,
      variantName: this.variantName,
      specification: {
        modelName: model.cfnModel.attrModelName,
        computeResourceRequirements: {
          minMemoryRequiredInMb: reservation.memoryMib,
          maxMemoryRequiredInMb: maxMemoryMib,
          numberOfCpuCoresRequired: reservation.cores,
          numberOfAcceleratorDevicesRequired: reservation.gpus || undefined,
        },
        startupParameters: model.timeouts,
      },
      runtimeConfig: { copyCount: copies.initial },
    });
    const { identity } = this;
    resource.overrideLogicalId(Stack.of(this).getLogicalId(resource).slice(0, -identity.length) + identity);
    return resource;
  }

  private operate(model: Model, share: ComponentShare, copies: Capacity): void {
    const { props, parent, cfnInferenceComponent: cfnComponent } = this;
    const { updateStrategy, autoScaling } = props;
    const options = inheritMonitoring(parent.props.monitoring, props.monitoring);
    const deploy = this.addDeployFunction(model, share, copies);
    const { alarms, dashboard } = monitor(
      {
        endpoint: this,
        hosting: new ComponentMonitoring(share),
        model,
        deploy,
        logs: { groupName: this.logGroupName, metricsName: this.componentName },
        parentDashboard: parent.dashboard,
      },
      options,
    );
    this.alarms = alarms.map(({ alarm }) => alarm);
    this.dashboard = dashboard;
    if (updateStrategy)
      guardComponentUpdates(this, { role: parent.resources.role, cfnComponent }, updateStrategy, copies, alarms);
    this.scalableTarget = autoScaling && scaleCopies(this, this.componentName, copies, autoScaling);
    // The target names the component only as text, and must be registered after it and deregistered before it goes. It
    // waits for the smoke test too, since a rollback cannot delete a component that is being scaled.
    this.scalableTarget?.node.addDependency(cfnComponent, ...(deploy?.smokeTest ? [deploy.smokeTest] : []));

    const initial = knownOr(copies.initial, 1);
    const copiesToUpdate = updateStrategy?._stepAmong(initial) ?? initial;
    parent.fleet.add({ id: this.node.id, reservation: share.reservation, copies, copiesToUpdate }, model);
  }

  private addDeployFunction(model: Model, share: ComponentShare, capacity: Capacity): DeployFunction | undefined {
    const { resources, props: ofEndpoint } = this.parent;
    const { componentName: ComponentName, props } = this;
    const target = {
      endpointName: resources.name,
      cfnEndpoint: resources.cfnEndpoint,
      logGroupName: this.logGroupName,
      invocation: { ...REAL_TIME_INVOCATION, variables: { COMPONENT_NAME: ComponentName } },
      preparation: {
        properties: { EndpointName: resources.name, ComponentName, Identity: this.identity },
        before: this.cfnInferenceComponent,
      },
      component: {
        Component: this.componentArn,
        Model: model.cfnModel.attrModelName,
        Share: JSON.stringify({ ...share.reservation, maxMemoryMib: share.maxMemoryMib }),
      },
    };
    const { deployFunction, logRetention, monitoring } = ofEndpoint;
    const options = {
      smokeTest: props.smokeTest,
      deployFunction,
      logRetention,
      monitoring: props.monitoring ?? monitoring,
    };
    return addDeployFunction(this, target, options, { model, host: share, capacity });
  }
}
