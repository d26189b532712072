import { Annotations, CfnOutput, type Size, Token, Tokenization } from 'aws-cdk-lib';
import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import { Grant, type IGrantable, type IPrincipal, type IRole, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { CfnEndpoint, CfnEndpointConfig, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { logGroupOf } from '../core/base/platform';
import { nearMatches, quote } from '../core/base/text';
import { ENDPOINT_METADATA_KEY, type EndpointMetadata } from '../toolchain/deployment/assembly';
import { INSTANCE_TYPES } from '../toolchain/preflight/instance-table';
import type { EndpointBaseProps } from './endpoint-props';
import { EndpointReference } from './endpoint-reference';
import type { InstanceType } from './instance-type';
import { createAlarms } from './private/alarms';
import { renewConfigWith } from './private/config-id';
import { type BoundContainer, bindContainer } from './private/container';
import { createDashboard } from './private/dashboard';
import { DeployFunction } from './private/deploy-function';
import { endpointNameOf } from './private/endpoint-name';
import { grantHosting } from './private/execution-role';
import { validateFeatures } from './private/features';
import { ImportedEndpoint } from './private/imported-endpoint';
import { filterModelMetrics } from './private/model-metrics';
import { type JoinedVpc, joinVpc } from './private/network';
import { wholeWithin } from './private/ranges';
import { report, reportingFor, requireProp, warn } from './private/report';
import { type Capacity, capacityOf, createScaling } from './private/scaling';
import type { EndpointKind } from './private/served-models';
import { planSmokeTest, sampleSizeFindings } from './private/smoke-plan';
import {
  answerThroughBucket,
  asyncCallerStatements,
  asyncLocationsOf,
  captureData,
  encryptVolume,
} from './private/storage';
import { timeoutsOf } from './private/timeouts';
import { guardUpdates, keepCapacity } from './private/updates';
import { Runtime } from './runtime';
import type { AsyncInferenceOptions, AsyncLocations } from './storage-options';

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
    vpc?: JoinedVpc;
    asyncInference?: AsyncInferenceOptions;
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
    if (!this.parts.vpc)
      throw new Error(`${this.node.path} has no connections, because it is in no VPC; give it a vpc`);
    return this.parts.vpc.connections;
  }

  /** The bucket and the prefixes of its requests and responses. It throws unless the endpoint is asynchronous. */
  public get asyncLocations(): AsyncLocations {
    if (!this.parts.asyncInference)
      throw new Error(
        `${this.node.path} has no asyncLocations, because it answers in real time; give it asyncInference`,
      );
    return asyncLocationsOf(this.parts.asyncInference, this._plainName);
  }

  /** Lets a principal put requests in the bucket, queue them, and read their responses and errors. */
  public override grantInvokeAsync(grantee: IGrantable): Grant {
    const { asyncInference } = this.parts;
    return (asyncInference ? asyncCallerStatements(asyncInference, this._plainName) : []).reduce(
      (grant, { actions = [], resources = [] }) =>
        grant.combine(Grant.addToPrincipal({ grantee, actions, resourceArns: resources })),
      super.grantInvokeAsync(grantee),
    );
  }

  /**
   * Completes the endpoint. Each kind calls it once.
   * @internal
   */
  protected _serve(kind: EndpointKind): void {
    reportingFor(this, () => {
      const { baseProps: props, instanceType, cfnEndpoint, role } = this;
      const { autoScaling, updateStrategy: strategy, monitoring = {}, runtime = Runtime.bundled() } = props;
      this.parts.asyncInference = kind.asyncInference;
      const isAsync = kind.asyncInference !== undefined;
      const capacity = capacityOf(props.instanceCount, autoScaling, instanceType, isAsync);
      const container = bindContainer(this, props, runtime, kind);
      this.defineModel(container, runtime);
      this.defineConfig(container, runtime, capacity, kind);
      validateFeatures(this, container.served, runtime._definition);

      const deploy = this.addDeployFunction(container, capacity, kind);
      if (this.parts.vpc) deploy?.waitForNetworkInterfaces(this.cfnModel, this.parts.vpc);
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
      if (strategy)
        guardUpdates(this, cfnEndpoint, {
          strategy,
          capacity,
          signals: alarms.forRollback,
          role,
          endpointName: this._plainName,
          config: isAsync ? undefined : this.cfnEndpointConfig,
        });
      if (autoScaling) {
        keepCapacity(cfnEndpoint, capacity);
        this.parts.scaling = createScaling(this, autoScaling, capacity, instanceType.gpus ?? 0, isAsync);
        // Scaling that began beside a failing test would stop the rollback from restoring the old instance type.
        if (deploy?.smokeTest) this.parts.scaling.node.addDependency(deploy.smokeTest);
      }
      renewConfigWith(this.cfnEndpointConfig, cfnEndpoint, strategy?._alarms ?? []);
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
    this.parts.vpc = joinVpc(this, cfnModel, role, this.baseProps);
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
    { fewest, maySleep }: Capacity,
    { asyncInference }: EndpointKind,
  ): DeployFunction | undefined {
    const {
      smokeTest = {},
      logRetention = RetentionDays.ONE_MONTH,
      autoScaling,
      monitoring,
      updateStrategy,
    } = this.baseProps;
    const plan = planSmokeTest(smokeTest, served, settings);
    if (plan && !asyncInference) report(this, sampleSizeFindings(plan));
    if (String(this.node.tryGetContext(CUSTOM_RESOURCES_CONTEXT)) === 'false') {
      Annotations.of(this).addInfo(
        `${CUSTOM_RESOURCES_CONTEXT} is false, so there is no smoke test and no log retention`,
      );
      if (this.parts.vpc && !(this.baseProps.role && this.baseProps.securityGroups))
        warn(
          this,
          'networkInterfaces',
          `${CUSTOM_RESOURCES_CONTEXT} is false, so nothing waits for SageMaker to remove its network interfaces, and deleting the stack may fail; give a role and securityGroups that outlive the stack`,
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
        MinInstances: Tokenization.stringifyNumber(fewest),
        SteppedUpdate: updateStrategy?._steppedKind,
      },
      plan: plan && { ...plan, maySleep: maySleep || undefined },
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
