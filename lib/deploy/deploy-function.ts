import { CustomResource, Duration, Fn, RemovalPolicy, Token, Tokenization } from 'aws-cdk-lib';
import type { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import { Rule, type Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import {
  type DeployVariables,
  type PreparationProperties,
  RESOURCE_TYPES,
  type SmokePlan,
  type SmokeTestProperties,
} from '../../toolchain/deployment/smoke-plan';
import { acknowledge } from '../common/report';
import { stageWhole } from '../common/staged-copy';
import { endpointArnOf, logGroupArn } from '../endpoint/names';
import type { EndpointResources } from '../endpoint/resources';
import type { Hosting, Invocation } from '../hosting/hosting';
import type { Model } from '../model/model';
import type { JoinedVpc } from '../model/network';
import type { DeployFunctionOptions } from './deploy-function-options';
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
  readonly resources: EndpointResources;
  readonly model: Model;
  readonly hosting: Hosting;
  readonly options: DeployFunctionOptions;
  readonly logRetention: RetentionDays;
  /** The name of the update strategy, if it moves part of the fleet at a time. */
  readonly steppedUpdate?: string;
  /** Undefined if the smoke test is off. */
  readonly plan?: SmokePlan;
  readonly schedule?: Schedule;
}

/**
 * The Lambda function that prepares for an endpoint and tests it, with its custom resources. Its code is in lambda/.
 */
export class DeployFunction extends Construct {
  /** The custom resource that runs before the endpoint changes, and creates its log group. */
  readonly preparation: Construct;
  /** The custom resource that runs after the endpoint changes. */
  readonly smokeTest?: Construct;
  readonly canaryFailures?: Metric;
  private readonly role: FunctionRole;
  private readonly handler: lambda.Function;
  private readonly invocation: Invocation;

  constructor(
    scope: Construct,
    id: string,
    private readonly props: DeployFunctionProps,
  ) {
    super(scope, id);
    const { resources, model, hosting, options, plan, schedule } = props;
    const { vpc, vpcSubnets, securityGroups, encryptionKey } = options;
    const network = functionNetworkOf(options);
    this.invocation = hosting.invocation(resources.name);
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

    this.preparation = this.addPreparation();
    if (plan) this.smokeTest = this.addSmokeTest(planHash);
    if (this.smokeTest && schedule) this.canaryFailures = this.addCanary(schedule, this.smokeTest);
    const interfaceWaiter = model.vpc && this.addInterfaceWaiter(model.vpc);
    if (network) this.joinVpc(network, interfaceWaiter);
  }

  private variables(): DeployVariables {
    const { resources, model, plan } = this.props;
    const listed = plan?.listing && model.served.location;
    return {
      ENDPOINT_NAME: resources.name,
      ...(listed && { MODELS_BUCKET: listed.bucket.bucketName, MODELS_PREFIX: listed.key }),
      ...this.invocation.variables,
    };
  }

  /** The access that the function needs before the endpoint exists, so nothing here may refer to that resource. */
  private statements(ownLogGroup: LogGroup): PolicyStatementProps[] {
    const { resources, model, options, plan, steppedUpdate } = this.props;
    const endpointLogs = logGroupArn(this, resources.name);
    const listed = plan?.listing && model.served.location;
    const countInstances = {
      actions: ['sagemaker:DescribeEndpoint'],
      resources: [endpointArnOf(this, resources.name)],
    };
    return [
      { actions: ['logs:CreateLogStream', 'logs:PutLogEvents'], resources: [ownLogGroup.logGroupArn] },
      { actions: ENDPOINT_LOG_ACTIONS, resources: [endpointLogs, `${endpointLogs}:*`] },
      ...(listed ? [{ actions: ['s3:ListBucket'], resources: [listed.bucket.bucketArn] }] : []),
      ...(plan ? this.invocation.statements : []),
      ...(steppedUpdate ? [countInstances] : []),
      ...(options.encryptionKey ? functionKeyStatements(this, options.encryptionKey) : []),
    ];
  }

  private addPreparation(): Construct {
    const { resources, hosting, logRetention, steppedUpdate } = this.props;
    const properties: PreparationProperties = {
      EndpointName: resources.name,
      InstanceType: hosting.machine.name,
      IsScaled: String(hosting.capacity.isAutoScaled),
      LogRetentionDays: logRetention === RetentionDays.INFINITE ? undefined : Token.asString(logRetention),
      MinInstances: Tokenization.stringifyNumber(hosting.capacity.minimum),
      SteppedUpdate: steppedUpdate,
    };
    const preparation = this.addCustomResource('Preparation', RESOURCE_TYPES.preparation, properties);
    resources.cfnEndpoint.node.addDependency(preparation);
    return preparation;
  }

  private addSmokeTest(planHash: string): Construct {
    const { ref, endpointConfigName } = this.props.resources.cfnEndpoint;
    // A new model, image or setting makes a new config, and a change of these properties runs the test again.
    const properties: SmokeTestProperties = { Endpoint: ref, Config: endpointConfigName, Plan: planHash };
    const test = this.addCustomResource('SmokeTest', RESOURCE_TYPES.smokeTest, properties);
    // This policy depends on the endpoint, so it cannot be part of the one that the function depends on.
    const statement = { actions: ['sagemaker:DescribeEndpoint', this.invocation.action], resources: [ref] };
    test.node.addDependency(this.role.allow('CallAccess', [statement]));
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
  private addInterfaceWaiter({ properties, access }: JoinedVpc): Construct {
    const current: Partial<DeployVariables> = {
      SUBNET_IDS: Fn.join(',', [...properties.SubnetIds]),
      SECURITY_GROUP_IDS: Fn.join(',', [...properties.SecurityGroupIds]),
    };
    for (const [name, value] of Object.entries(current)) this.handler.addEnvironment(name, value);
    const waiter = this.addCustomResource('NetworkInterfaces', RESOURCE_TYPES.network, properties);
    const statement = { actions: ['ec2:DescribeNetworkInterfaces'], resources: ['*'] };
    const policy = this.role.allow('NetworkAccess', [statement], 'Describe actions take no resource');
    waiter.node.addDependency(access, policy);
    this.props.model.cfnModel.node.addDependency(waiter);
    return waiter;
  }

  private joinVpc(network: FunctionNetwork, interfaceWaiter: Construct | undefined): void {
    // As a policy of its own, this outlasts the update that takes the function out of the VPC, which still needs it.
    const wildcardReason = 'Lambda makes and names the network interfaces, and Describe actions take no resource';
    this.handler.node.addDependency(this.role.allow('VpcAccess', [VPC_STATEMENT], wildcardReason));
    const callers = {
      s3: this.handler,
      logs: this.preparation,
      'sagemaker.api': this.props.steppedUpdate ? this.preparation : this.smokeTest,
      'sagemaker.runtime': this.smokeTest,
      ec2: interfaceWaiter,
    };
    routeToServices(this, network, callers, {
      cfnEndpoint: this.props.resources.cfnEndpoint,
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
