import { type CfnResource, CustomResource, Duration, Fn, Lazy, RemovalPolicy, Token } from 'aws-cdk-lib';
import type { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import { Rule, type Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import {
  type DeployVariables,
  RESOURCE_TYPES,
  type SmokePlan,
  type SmokeTestProperties,
  type VariantFacts,
} from '../../toolchain/deployment/smoke-plan';
import { acknowledge } from '../common/report';
import { stageWhole } from '../common/staged-copy';
import { endpointArnOf, logGroupArn } from '../endpoint/names';
import type { ArchiveLocation } from '../model/archives/served-archives';
import type { JoinedVpc } from '../model/network';
import type { DeployFunctionOptions } from './deploy-function-options';
import type { DeployTarget } from './deploy-target';
import { stageFunctionCode } from './function-code';
import { allowLogsToUseKey, functionKeyStatements } from './function-key';
import { type FunctionNetwork, functionNetworkOf, VPC_STATEMENT } from './function-network';
import { FunctionRole } from './function-role';
import { routeToServices } from './service-routes';

/** The runtime is given by name, because the oldest supported aws-cdk-lib has no constant for it. */
const NODE_24 = new lambda.Runtime('nodejs24.x', lambda.RuntimeFamily.NODEJS);

/** Without a timeout, CloudFormation would wait an hour for a function that never responds. */
const SERVICE_TIMEOUT = Duration.minutes(16);

const ENDPOINT_LOG_ACTIONS = [
  'logs:CreateLogGroup',
  'logs:DeleteRetentionPolicy',
  'logs:DescribeLogStreams',
  'logs:GetLogEvents',
  'logs:PutRetentionPolicy',
];

export interface DeployFunctionProps {
  readonly target: DeployTarget;
  readonly options: DeployFunctionOptions;
  readonly logRetention: RetentionDays;
  /** Undefined if the smoke test is off. */
  readonly plan?: SmokePlan;
  /** The folder whose archives the smoke test lists. */
  readonly listed?: ArchiveLocation;
  readonly schedule?: Schedule;
}

/**
 * The Lambda function that prepares for an endpoint and tests it, with its custom resources. Its code is in lambda/.
 */
export class DeployFunction extends Construct {
  /** The custom resource that runs before the endpoint changes, and creates its log group. */
  readonly preparation?: Construct;
  /** The custom resource that runs after the endpoint changes. */
  readonly smokeTest?: Construct;
  readonly canaryFailures?: Metric;
  private readonly role: FunctionRole;
  private readonly handler: lambda.Function;
  private readonly addedVariants: VariantFacts[] = [];

  constructor(
    scope: Construct,
    id: string,
    private readonly props: DeployFunctionProps,
  ) {
    super(scope, id);
    const { target, options, plan, schedule } = props;
    const { vpc, vpcSubnets, securityGroups, encryptionKey } = options;
    const network = functionNetworkOf(options);
    this.role = new FunctionRole(this, options.role);
    if (encryptionKey) allowLogsToUseKey(this, encryptionKey);
    const logGroup = new LogGroup(this, 'Logs', {
      retention: RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.DESTROY,
      encryptionKey,
    });
    const { directory, planHash } = stageFunctionCode(this, plan);
    const declare = () =>
      new lambda.Function(this, 'Function', {
        description: `Prepares for and tests ${scope.node.path}`.slice(0, 256),
        runtime: NODE_24,
        handler: 'index.handler',
        code: lambda.Code.fromAsset(directory),
        timeout: Duration.minutes(15),
        memorySize: 512,
        role: this.role.forFunction,
        logGroup,
        environment: { ...this.variables() },
        environmentEncryption: encryptionKey,
        vpc,
        vpcSubnets,
        securityGroups,
      });
    this.handler = stageWhole(this, directory, declare);
    acknowledge(this.handler, 'AwsSolutions-L1', 'its runtime is pinned to a version that its code is tested on');
    const wildcardReason =
      "each instance names its own stream in the endpoint's log group, and each queued request is an object of its own";
    this.handler.node.addDependency(this.role.allow('Access', this.statements(logGroup), wildcardReason));

    if (target.preparation) this.preparation = this.addPreparation(target.preparation);
    if (plan) this.smokeTest = this.addSmokeTest(planHash);
    if (this.smokeTest && schedule) this.canaryFailures = this.addCanary(schedule, this.smokeTest);
    const interfaceWaiter = target.network && this.addInterfaceWaiter(target.network.vpc, target.network.placed);
    if (network) this.joinVpc(network, interfaceWaiter);
  }

  /** Tells an endpoint's function of another variant. Its own smoke test must name its variant from then on. */
  addVariant(added: VariantFacts, ownVariantName: string): void {
    this.addedVariants.push(added);
    this.handler.addEnvironment('VARIANT_NAME' satisfies keyof DeployVariables, ownVariantName);
  }

  private variables(): DeployVariables {
    const { target, listed } = this.props;
    return {
      ENDPOINT_NAME: target.endpointName,
      ...(listed && { MODELS_BUCKET: listed.bucket.bucketName, MODELS_PREFIX: listed.key }),
      ...target.invocation.variables,
    };
  }

  private get countsInstances(): boolean {
    const properties = this.props.target.preparation?.properties ?? {};
    return 'SteppedUpdate' in properties && properties.SteppedUpdate !== undefined;
  }

  /** The access that the function needs before the endpoint exists, so nothing here may refer to that resource. */
  private statements(ownLogGroup: LogGroup): PolicyStatementProps[] {
    const { target, options, plan, listed } = this.props;
    const endpointLogs = logGroupArn(this, target.logGroupName);
    const countInstances = {
      actions: ['sagemaker:DescribeEndpoint'],
      resources: [endpointArnOf(this, target.endpointName)],
    };
    return [
      { actions: ['logs:CreateLogStream', 'logs:PutLogEvents'], resources: [ownLogGroup.logGroupArn] },
      { actions: ENDPOINT_LOG_ACTIONS, resources: [endpointLogs, `${endpointLogs}:*`] },
      ...(listed ? [{ actions: ['s3:ListBucket'], resources: [listed.bucket.bucketArn] }] : []),
      ...(plan ? target.invocation.statements : []),
      ...(this.countsInstances ? [countInstances] : []),
      ...(options.encryptionKey ? functionKeyStatements(this, options.encryptionKey) : []),
    ];
  }

  private addPreparation({ properties, before }: NonNullable<DeployTarget['preparation']>): Construct {
    const { logRetention } = this.props;
    const preparation = this.addCustomResource('Preparation', RESOURCE_TYPES.preparation, {
      ...properties,
      LogRetentionDays: logRetention === RetentionDays.INFINITE ? undefined : Token.asString(logRetention),
      AddedVariants: Lazy.any({ produce: () => this.addedVariants }, { omitEmptyArray: true }),
    });
    before.node.addDependency(preparation);
    return preparation;
  }

  private addSmokeTest(planHash: string): Construct {
    const { cfnEndpoint, invocation, component } = this.props.target;
    const { ref, endpointConfigName } = cfnEndpoint;
    // A new model, image or setting makes a new config, and a change of these properties runs the test again.
    const properties: SmokeTestProperties = {
      Endpoint: ref,
      Config: endpointConfigName,
      Plan: planHash,
      ...component,
    };
    const test = this.addCustomResource('SmokeTest', RESOURCE_TYPES.smokeTest, properties);
    // This policy depends on the endpoint, so it cannot be part of the one that the function depends on.
    const statements = [
      { actions: ['sagemaker:DescribeEndpoint', invocation.action], resources: [ref] },
      ...(component
        ? [{ actions: ['sagemaker:DescribeInferenceComponent', invocation.action], resources: [component.Component] }]
        : []),
    ];
    test.node.addDependency(this.role.allow('CallAccess', statements));
    return test;
  }

  /** Repeats the smoke test on a schedule, and returns the metric that counts its failures. */
  private addCanary(schedule: Schedule, smokeTest: Construct): Metric {
    this.handler.configureAsyncInvoke({ retryAttempts: 0 });
    new Rule(this, 'Canary', { schedule, targets: [new LambdaFunction(this.handler)] }).node.addDependency(smokeTest);
    return this.handler.metricErrors({ period: Duration.minutes(1) });
  }

  /**
   * Makes a deletion wait until SageMaker has removed the model's network interfaces. CloudFormation deletes in reverse
   * order, so this resource goes after the model, and before the policy and the security group that the interfaces
   * need.
   */
  private addInterfaceWaiter({ properties, access }: JoinedVpc, placed: CfnResource): Construct {
    const current: Partial<DeployVariables> = {
      SUBNET_IDS: Fn.join(',', [...properties.SubnetIds]),
      SECURITY_GROUP_IDS: Fn.join(',', [...properties.SecurityGroupIds]),
    };
    for (const [name, value] of Object.entries(current)) this.handler.addEnvironment(name, value);
    const waiter = this.addCustomResource('NetworkInterfaces', RESOURCE_TYPES.network, properties);
    const statement = { actions: ['ec2:DescribeNetworkInterfaces'], resources: ['*'] };
    const policy = this.role.allow('NetworkAccess', [statement], 'Describe actions take no resource');
    waiter.node.addDependency(access, policy);
    placed.node.addDependency(waiter);
    return waiter;
  }

  private joinVpc(network: FunctionNetwork, interfaceWaiter: Construct | undefined): void {
    // As a policy of its own, this outlasts the update that takes the function out of the VPC, which still needs it.
    const wildcardReason = 'Lambda makes and names the network interfaces, and Describe actions take no resource';
    this.handler.node.addDependency(this.role.allow('VpcAccess', [VPC_STATEMENT], wildcardReason));
    const callers = {
      s3: this.handler,
      logs: this.preparation ?? this.smokeTest,
      'sagemaker.api': this.countsInstances ? this.preparation : this.smokeTest,
      'sagemaker.runtime': this.smokeTest,
      ec2: interfaceWaiter,
    };
    routeToServices(this, network, callers, {
      cfnEndpoint: this.props.target.cfnEndpoint,
      smokeTest: this.smokeTest,
    });
  }

  private addCustomResource(id: string, resourceType: string, properties: object): Construct {
    return new CustomResource(this, id, {
      serviceToken: this.handler.functionArn,
      serviceTimeout: SERVICE_TIMEOUT,
      resourceType,
      properties: { ...properties },
    });
  }
}
