// The Lambda function that prepares for an endpoint and tests it. Its code is in lambda/.
import { createHash } from 'node:crypto';
import { cpSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { CustomResource, Duration, Fn, RemovalPolicy } from 'aws-cdk-lib';
import type { IMetric } from 'aws-cdk-lib/aws-cloudwatch';
import { Rule, type Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { type PolicyStatementProps, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { CfnEndpoint, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { Construct } from 'constructs';
import {
  type DeployVariables,
  PLAN_FILE,
  type PreparationProperties,
  RESOURCE_TYPES,
  type SmokePlan,
  type SmokeTestProperties,
} from '../../toolchain/deployment/smoke-plan';
import type { AsyncInferenceOptions } from '../storage-options';
import { endpointArnOf } from './endpoint-name';
import { logGroupArn } from './execution-role';
import { stageOf } from './model-assets';
import type { JoinedVpc } from './network';
import { attachPolicy } from './policy';
import { acknowledge } from './report';
import type { ServedModels } from './served-models';
import { asyncCallerStatements, asyncLocationsOf } from './storage';

const CODE_DIRECTORY = resolve(__dirname, '..', '..', 'deploy-function');

/** By name, since the oldest CDK that we support has no constant for it. */
const NODE_24 = new lambda.Runtime('nodejs24.x', lambda.RuntimeFamily.NODEJS);

const SMOKE_TEST_FOLDER = 'smoke-test/';

export interface DeployFunctionProps {
  readonly endpoint: CfnEndpoint;
  readonly preparation: PreparationProperties;
  readonly plan?: SmokePlan;
  readonly schedule?: Schedule;
  readonly served: ServedModels;
  readonly asyncInference?: AsyncInferenceOptions;
}

export class DeployFunction extends Construct {
  readonly preparation: Construct;
  readonly smokeTest?: Construct;
  readonly canaryFailures?: IMetric;
  private readonly role: Role;
  private readonly handler: lambda.Function;
  private readonly service: { readonly serviceToken: string; readonly serviceTimeout: Duration };

  constructor(
    scope: Construct,
    id: string,
    private readonly props: DeployFunctionProps,
  ) {
    super(scope, id);
    const { endpoint, preparation, plan, schedule } = props;
    this.role = new Role(this, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    const logGroup = new LogGroup(this, 'Logs', {
      retention: RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    const planText = JSON.stringify(plan ?? {});
    const planHash = createHash('sha256').update(planText).digest('hex').slice(0, 16);
    const handler = new lambda.Function(this, 'Function', {
      description: `Prepares for and tests ${scope.node.path}`.slice(0, 256),
      runtime: NODE_24,
      handler: 'index.handler',
      code: lambda.Code.fromAsset(this.stageCode(planText, planHash)),
      timeout: Duration.minutes(15),
      memorySize: 512,
      role: this.role,
      logGroup,
      environment: { ...this.variables() },
    });
    this.handler = handler;
    acknowledge(handler, 'AwsSolutions-L1', 'its runtime is pinned to a version that its code is tested on');
    const endpointLogs = logGroupArn(this, preparation.EndpointName);
    const statements = [
      { actions: ['logs:CreateLogStream', 'logs:PutLogEvents'], resources: [logGroup.logGroupArn] },
      {
        actions: [
          'CreateLogGroup',
          'DeleteRetentionPolicy',
          'DescribeLogStreams',
          'GetLogEvents',
          'PutRetentionPolicy',
        ].map((name) => `logs:${name}`),
        resources: [endpointLogs, `${endpointLogs}:*`],
      },
      ...this.bucketStatements(),
      ...(preparation.SteppedUpdate
        ? [{ actions: ['sagemaker:DescribeEndpoint'], resources: [endpointArnOf(this, preparation.EndpointName)] }]
        : []),
    ];
    handler.node.addDependency(
      attachPolicy(
        this,
        'Access',
        this.role,
        statements,
        "each instance names its own stream in the endpoint's log group, and each queued request is an object of its own",
      ),
    );

    // CloudFormation would wait an hour for a function that never answers.
    this.service = { serviceToken: handler.functionArn, serviceTimeout: Duration.minutes(16) };
    this.preparation = new CustomResource(this, 'Preparation', {
      ...this.service,
      resourceType: RESOURCE_TYPES.preparation,
      properties: { ...preparation },
    });
    endpoint.node.addDependency(this.preparation);
    if (!plan) return;

    // A new model, image or setting makes a new config.
    const properties: SmokeTestProperties = {
      Endpoint: endpoint.ref,
      Config: endpoint.endpointConfigName,
      Plan: planHash,
    };
    const test = new CustomResource(this, 'SmokeTest', {
      ...this.service,
      resourceType: RESOURCE_TYPES.smokeTest,
      properties: { ...properties },
    });
    // Apart from the policy that the function waits for, since this one must wait for the endpoint.
    const action = props.asyncInference ? 'sagemaker:InvokeEndpointAsync' : 'sagemaker:InvokeEndpoint';
    test.node.addDependency(
      attachPolicy(this, 'CallAccess', this.role, [
        { actions: ['sagemaker:DescribeEndpoint', action], resources: [endpoint.ref] },
      ]),
    );
    this.smokeTest = test;
    if (!schedule) return;
    handler.configureAsyncInvoke({ retryAttempts: 0 });
    new Rule(this, 'Canary', { schedule, targets: [new LambdaFunction(handler)] }).node.addDependency(test);
    this.canaryFailures = handler.metricErrors({ period: Duration.minutes(1) });
  }

  /** A stack is deleted in reverse, so this resource goes after the model, and before all that its interfaces need. */
  waitForNetworkInterfaces(model: CfnModel, { properties, access }: JoinedVpc): void {
    const current: Partial<DeployVariables> = {
      SUBNET_IDS: Fn.join(',', [...properties.SubnetIds]),
      SECURITY_GROUP_IDS: Fn.join(',', [...properties.SecurityGroupIds]),
    };
    for (const [name, value] of Object.entries(current)) this.handler.addEnvironment(name, value);
    const waiter = new CustomResource(this, 'NetworkInterfaces', {
      ...this.service,
      resourceType: RESOURCE_TYPES.network,
      properties: { ...properties },
    });
    const statement = { actions: ['ec2:DescribeNetworkInterfaces'], resources: ['*'] };
    const mayLook = attachPolicy(this, 'NetworkAccess', this.role, [statement], 'Describe actions take no resource');
    waiter.node.addDependency(access, mayLook);
    model.node.addDependency(waiter);
  }

  private variables(): DeployVariables {
    const { preparation, plan, served, asyncInference } = this.props;
    const ENDPOINT_NAME = preparation.EndpointName;
    return {
      ENDPOINT_NAME,
      ...(plan?.listing && { MODELS_BUCKET: served.bucket.bucketName, MODELS_PREFIX: served.key }),
      ...(asyncInference && {
        ASYNC_BUCKET: asyncInference.bucket.bucketName,
        ASYNC_PREFIX: asyncLocationsOf(asyncInference, ENDPOINT_NAME).inputPrefix + SMOKE_TEST_FOLDER,
      }),
    };
  }

  private bucketStatements(): PolicyStatementProps[] {
    const { preparation, plan, served, asyncInference } = this.props;
    if (plan?.listing) return [{ actions: ['s3:ListBucket'], resources: [served.bucket.bucketArn] }];
    return plan && asyncInference
      ? asyncCallerStatements(asyncInference, preparation.EndpointName, SMOKE_TEST_FOLDER)
      : [];
  }

  /** The requests travel with the code, because a template has no room for them. */
  private stageCode(planText: string, planHash: string): string {
    // The CDK remembers a folder's hash by its path, so each content needs a path of its own.
    const directory = resolve(stageOf(this).assetOutdir, `smserve-function.${planHash}`);
    cpSync(CODE_DIRECTORY, directory, { recursive: true });
    writeFileSync(join(directory, PLAN_FILE), planText);
    return directory;
  }
}
