import { Annotations, CfnOutput, type Size, Token } from 'aws-cdk-lib';
import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import { type IGrantable, type IPrincipal, type IRole, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { CfnEndpoint, CfnEndpointConfig, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { ENDPOINT_METADATA_KEY, type EndpointMetadata } from '../core/assembly';
import { INSTANCE_TYPES } from '../core/instance-table';
import { logGroupOf } from '../core/platform';
import { nearMatches, quote } from '../core/text';
import type { EndpointBaseProps } from './endpoint-props';
import { EndpointReference } from './endpoint-reference';
import type { InstanceType } from './instance-type';
import { createAlarms } from './private/alarms';
import { type BoundContainer, bindContainer } from './private/container';
import { createDashboard } from './private/dashboard';
import { DeployFunction } from './private/deploy-function';
import { endpointNameOf } from './private/endpoint-name';
import { grantHosting } from './private/execution-role';
import { validateFeatures } from './private/features';
import { ImportedEndpoint } from './private/imported-endpoint';
import { filterModelMetrics } from './private/model-metrics';
import { joinVpc } from './private/network';
import { wholeWithin } from './private/ranges';
import { reportingFor, requireProp, warn } from './private/report';
import { type Capacity, capacityOf, createScaling } from './private/scaling';
import type { EndpointKind } from './private/served-models';
import { planSmokeTest } from './private/smoke-plan';
import { answerThroughBucket, captureData, encryptVolume } from './private/storage';
import { timeoutsOf } from './private/timeouts';
import { guardUpdates, keepCapacity, renewConfigWith } from './private/updates';
import { Runtime } from './runtime';

/** Set this context to false to leave out the deploy function, where Lambda is not allowed or not emulated. */
const CUSTOM_RESOURCES_CONTEXT = 'cdk-sagemaker-serving:customResources';

/** What the three kinds of endpoint share: a role, a model, an endpoint config, the endpoint, and what watches it. */
export abstract class EndpointBase extends EndpointReference implements IGrantable, IConnectable {
  /**
   * An endpoint that exists already, for its grants and metrics.
   *
   * @param variantName by default `AllTraffic`, as this package and the SageMaker SDK call it
   */
  public static fromEndpointName(
    scope: Construct,
    id: string,
    endpointName: string,
    variantName?: string,
  ): EndpointReference {
    return new ImportedEndpoint(scope, id, endpointName, variantName);
  }

  /** The endpoint's name, for `InvokeEndpoint`. A resource that uses it waits for the endpoint. */
  public readonly endpointName: string;

  /** The endpoint's ARN. */
  public readonly endpointArn: string;

  /** The name of the log group that its containers write to. */
  public readonly logGroupName: string;

  /** The type of its instances. */
  public readonly instanceType: InstanceType;

  /** The role that the container runs as. */
  public readonly role: IRole;

  /** The role, so that `bucket.grantRead(endpoint)` gives the models' code access. */
  public readonly grantPrincipal: IPrincipal;

  /** The `AWS::SageMaker::Model`. */
  public readonly cfnModel: CfnModel;

  /** The `AWS::SageMaker::EndpointConfig`. */
  public readonly cfnEndpointConfig: CfnEndpointConfig;

  /** The `AWS::SageMaker::Endpoint`. */
  public readonly cfnEndpoint: CfnEndpoint;

  /** @internal */
  protected readonly _plainName: string;

  private readonly parts: {
    alarms?: Alarm[];
    dashboard?: Dashboard;
    scaling?: ScalableTarget;
    connections?: Connections;
  } = {};

  protected constructor(
    scope: Construct,
    id: string,
    private readonly baseProps: EndpointBaseProps,
  ) {
    super(scope, id);
    reportingFor(this, () => this.checkInstanceType());
    this.instanceType = baseProps.instanceType;
    this.role =
      baseProps.role ?? new Role(this, 'Role', { assumedBy: new ServicePrincipal('sagemaker.amazonaws.com') });
    this.grantPrincipal = this.role;
    this._plainName = reportingFor(this, () => endpointNameOf(this, baseProps.endpointName));
    this.logGroupName = logGroupOf(this._plainName);

    // The model and the config are replaced on every change, which a fixed name would block.
    this.cfnModel = new CfnModel(this, 'Model', {
      executionRoleArn: this.role.roleArn,
      enableNetworkIsolation: baseProps.enableNetworkIsolation,
    });
    this.cfnEndpointConfig = new CfnEndpointConfig(this, 'Config', { productionVariants: [] });
    this.cfnEndpoint = new CfnEndpoint(this, 'Resource', {
      endpointName: this._plainName,
      endpointConfigName: this.cfnEndpointConfig.attrEndpointConfigName,
    });
    // Its models may use what the user grants as they load. A shared role may itself wait for the endpoint.
    if (!baseProps.role) this.cfnEndpoint.node.addDependency(this.role);

    this.endpointName = this.cfnEndpoint.attrEndpointName;
    this.endpointArn = this.cfnEndpoint.ref;
    new CfnOutput(this, 'EndpointName', { value: this.endpointName });
  }

  /** Its alarms, for actions of your own. */
  public get alarms(): Alarm[] {
    return [...(this.parts.alarms ?? [])];
  }

  /** Its dashboard, if `monitoring` asks for one. */
  public get dashboard(): Dashboard | undefined {
    return this.parts.dashboard;
  }

  /** What `autoScaling` scales, for schedules and policies of your own. */
  public get scalableTarget(): ScalableTarget | undefined {
    return this.parts.scaling;
  }

  /** The container's network connections. It throws unless the endpoint is in a VPC. */
  public get connections(): Connections {
    if (!this.parts.connections)
      throw new Error(`${this.node.path} has no connections, because it is in no VPC; give it a vpc`);
    return this.parts.connections;
  }

  /**
   * Completes the endpoint. Each kind calls it once.
   * @internal
   */
  protected _serve(kind: EndpointKind): void {
    reportingFor(this, () => {
      const { baseProps: props, instanceType, cfnEndpoint, role } = this;
      const { autoScaling, updateStrategy: strategy, monitoring = {}, runtime = Runtime.bundled() } = props;
      const isAsync = kind.asyncInference !== undefined;
      const capacity = capacityOf(props.instanceCount, autoScaling, instanceType, isAsync);
      const container = bindContainer(this, props, runtime, kind);
      this.defineModel(container, runtime);
      this.defineConfig(container, runtime, capacity, kind);
      validateFeatures(this, container.served, runtime._definition);

      const deploy = this.addDeployFunction(container, capacity, kind);
      if (monitoring.perModelMetrics) {
        if (!deploy || runtime._definition.awsContainer)
          throw new Error(
            "monitoring.perModelMetrics needs this package's runtime, and the deploy function, which makes the log group",
          );
        filterModelMetrics(this, this._plainName, deploy.preparation);
      }

      const watched = {
        endpoint: this,
        instanceType,
        isMultiModel: kind.isMultiModel,
        isAsync,
        fillsGpuMemory: runtime._definition.awsContainer?.kind === 'tensorflow',
        canaryFailures: deploy?.canaryFailures,
      };
      const alarms = createAlarms(watched, monitoring);
      this.parts.alarms = alarms.all;
      if (monitoring.dashboard) this.parts.dashboard = createDashboard(watched, alarms.all, this.logGroupName);
      if (strategy) guardUpdates(this, cfnEndpoint, { strategy, capacity, ownAlarms: alarms.forRollback, role });
      if (autoScaling) {
        keepCapacity(cfnEndpoint);
        this.parts.scaling = createScaling(this, autoScaling, capacity, instanceType.gpus ?? 0, isAsync);
        // Scaling that began beside a failing test would stop the rollback from restoring the old instance type.
        if (deploy?.smokeTest) this.parts.scaling.node.addDependency(deploy.smokeTest);
      }
      renewConfigWith(
        this.cfnEndpointConfig,
        cfnEndpoint,
        strategy ? [...alarms.forRollback, ...strategy._alarms] : [],
      );
    });
  }

  private defineModel({ definition, image, served }: BoundContainer, runtime: Runtime): void {
    const { cfnModel, role } = this;
    cfnModel.primaryContainer = definition;
    const metadata: EndpointMetadata = {
      constructId: this.node.id,
      imageVariables: image.variables,
      awsContainer: runtime._definition.awsContainer?.kind,
    };
    this.cfnEndpoint.addMetadata(ENDPOINT_METADATA_KEY, metadata);
    // `cdk gc` deletes the assets whose keys no template mentions.
    if (served.assetKeys) cfnModel.addMetadata(ENDPOINT_METADATA_KEY, { assetKeys: served.assetKeys });
    // CreateModel checks its access to the image and the archive at once.
    cfnModel.node.addDependency(...grantHosting(this, role, this._plainName, image.repositoryArn, served));
    this.parts.connections = joinVpc(this, cfnModel, role, this.baseProps);
  }

  private defineConfig(
    { image, served }: BoundContainer,
    runtime: Runtime,
    capacity: Capacity,
    kind: EndpointKind,
  ): void {
    const { baseProps: props, cfnEndpointConfig: config } = this;
    config.productionVariants = [
      {
        variantName: this.variantName,
        modelName: this.cfnModel.attrModelName,
        instanceType: this.instanceType.name,
        initialInstanceCount: capacity.initial,
        initialVariantWeight: 1,
        inferenceAmiVersion: image.inferenceAmiVersion,
        volumeSizeInGb: gibibytesOf(props.volumeSize),
        ...timeoutsOf(props, served, runtime._definition.buildOptions !== undefined),
      },
    ];
    const writer = { scope: this, role: this.role, config, endpointName: this._plainName };
    if (props.volumeEncryptionKey) encryptVolume(writer, props.volumeEncryptionKey);
    if (kind.asyncInference) answerThroughBucket(writer, kind.asyncInference);
    if (kind.dataCapture) captureData(writer, kind.dataCapture);
  }

  private addDeployFunction(
    { served, settings }: BoundContainer,
    { fewest }: Capacity,
    { asyncInference }: EndpointKind,
  ): DeployFunction | undefined {
    const { smokeTest = {}, logRetention = RetentionDays.ONE_MONTH, autoScaling, monitoring } = this.baseProps;
    const plan = planSmokeTest(smokeTest, served, settings);
    if (String(this.node.tryGetContext(CUSTOM_RESOURCES_CONTEXT)) === 'false') {
      Annotations.of(this).addInfo(
        `${CUSTOM_RESOURCES_CONTEXT} is false, so there is no smoke test and no log retention`,
      );
      return undefined;
    }
    if (plan && smokeTest.schedule && (fewest === 0 || monitoring?.maxIdleTime))
      warn(
        this,
        'canaryKeepsBusy',
        "the canary's requests count as use, so the endpoint is idle only between its runs; make them rare, or remove smokeTest.schedule",
      );
    return new DeployFunction(this, 'Deploy', {
      endpoint: this.cfnEndpoint,
      preparation: {
        EndpointName: this._plainName,
        InstanceType: this.instanceType.name,
        IsScaled: String(autoScaling !== undefined),
        LogRetentionDays: logRetention === RetentionDays.INFINITE ? undefined : Token.asString(logRetention),
      },
      plan: plan && { ...plan, maySleep: fewest === 0 || undefined },
      schedule: smokeTest.schedule,
      served,
      asyncInference,
    });
  }

  private checkInstanceType(): void {
    requireProp(
      typeof this.baseProps?.instanceType?.family === 'string',
      'instanceType',
      "InstanceType.of('ml.g5.xlarge')",
    );
    const { isKnown, name, hasGpu } = this.baseProps.instanceType;
    if (isKnown) return;
    const [near] = nearMatches(name, [...INSTANCE_TYPES.keys()]);
    warn(
      this,
      'unknownInstanceType',
      `${name} is not a known instance type, so it gets the ${hasGpu ? 'CUDA' : 'CPU'} image by its name alone${near ? `; the nearest known type is ${quote(near)}` : ''}`,
    );
  }
}

function gibibytesOf(size: Size | undefined): number | undefined {
  return wholeWithin('volumeSize in GiB', size?.toGibibytes(), 1, 512);
}
