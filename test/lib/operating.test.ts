import { Duration, Size, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Port, SecurityGroup, SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Role, ServicePrincipal, User } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { describe, expect, test } from 'vitest';
import { InstanceType, ModelSource, MultiModelEndpoint, SingleModelEndpoint, UpdateStrategy } from '../../dist/lib';
import { declare, pythonModel } from '../support/models';
import {
  asset,
  bucketOf,
  containerOf,
  endpointOf,
  GPU,
  named,
  newStack,
  policyText,
  propertiesOf,
  resourcesOf,
  stackWith,
  variantOf,
  warningsOf,
} from '../support/stacks';

const configOf = (stack: Stack) => resourcesOf(stack, 'AWS::SageMaker::EndpointConfig').EConfig;

describe('autoscaling', () => {
  const policies = (stack: Stack) => Object.values(resourcesOf(stack, 'AWS::ApplicationAutoScaling::ScalingPolicy'));

  test('tracks each target, and updates keep the capacity', () => {
    const autoScaling = {
      minInstances: 2,
      maxInstances: 5,
      invocationsPerMinute: 600,
      concurrentRequests: 4,
      gpuPercent: 70,
      scaleInCooldown: Duration.minutes(10),
    };
    const stack = stackWith({ instanceType: InstanceType.of('ml.g5.12xlarge'), autoScaling });
    expect(propertiesOf(stack, 'AWS::ApplicationAutoScaling::ScalableTarget')).toMatchObject({
      MinCapacity: 2,
      MaxCapacity: 5,
      ResourceId: {
        'Fn::Join': ['', ['endpoint/', { 'Fn::GetAtt': [named('E'), 'EndpointName'] }, '/variant/AllTraffic']],
      },
    });
    expect(policies(stack).map((policy) => policy.TargetTrackingScalingPolicyConfiguration)).toMatchObject([
      {
        TargetValue: 600,
        ScaleInCooldown: 600,
        PredefinedMetricSpecification: { PredefinedMetricType: 'SageMakerVariantInvocationsPerInstance' },
      },
      {
        TargetValue: 4,
        PredefinedMetricSpecification: {
          PredefinedMetricType: 'SageMakerVariantConcurrentRequestsPerModelHighResolution',
        },
      },
      {
        TargetValue: 280,
        CustomizedMetricSpecification: { MetricName: 'GPUUtilization', Namespace: '/aws/sagemaker/Endpoints' },
      },
    ]);
    expect([variantOf(stack).InitialInstanceCount, endpointOf(stack).RetainAllVariantProperties]).toEqual([2, true]);
    expect(endpointOf(stackWith())).not.toHaveProperty('RetainAllVariantProperties');
  });

  test('takes an asynchronous endpoint to zero, and wakes it for one request', () => {
    const stack = stackWith((scope) => ({
      asyncInference: { bucket: bucketOf(scope) },
      autoScaling: { minInstances: 0, maxInstances: 3 },
    }));
    const Dimensions = [{ Name: 'EndpointName', Value: 'e' }];
    expect(policies(stack)).toMatchObject([
      {
        TargetTrackingScalingPolicyConfiguration: {
          TargetValue: 5,
          CustomizedMetricSpecification: { MetricName: 'ApproximateBacklogSizePerInstance', Dimensions },
        },
      },
      { StepScalingPolicyConfiguration: { StepAdjustments: [{ MetricIntervalLowerBound: 0, ScalingAdjustment: 1 }] } },
    ]);
    expect(resourcesOf(stack, 'AWS::CloudWatch::Alarm').EScalingWakeAlarm).toMatchObject({
      MetricName: 'HasBacklogWithoutCapacity',
      Dimensions,
      AlarmActions: [{ Ref: named('EScalingWake') }],
    });
    expect(variantOf(stack).InitialInstanceCount).toBe(1);
  });
});

describe('storage', () => {
  test('an asynchronous endpoint has its folders, topics, limits and access', () => {
    const huge = pythonModel('m', 'return x', declare('input', 'x', 'FP32', '9000000') + declare('output', 'y'));
    const stack = stackWith((scope) => ({
      model: asset(huge),
      asyncInference: {
        bucket: bucketOf(scope),
        prefix: 'q',
        maxConcurrentRequests: 2,
        errorTopic: new Topic(scope, 'T'),
        encryptionKey: new Key(scope, 'K'),
      },
    }));
    expect(configOf(stack)).toMatchObject({
      AsyncInferenceConfig: {
        ClientConfig: { MaxConcurrentInvocationsPerInstance: 2 },
        OutputConfig: {
          S3OutputPath: 's3://data/q/output/',
          S3FailurePath: 's3://data/q/failure/',
          KmsKeyId: {},
          NotificationConfig: { ErrorTopic: { Ref: named('T') } },
        },
      },
      DependsOn: expect.arrayContaining([named('EAsyncAccess')]),
    });
    expect(containerOf(stack).Environment).toMatchObject({
      SMSERVE_TIMEOUT_SECONDS: '3600',
      SMSERVE_MAX_BODY_MB: '1024',
      SMSERVE_MAX_QUEUE_MB: '1024',
    });
    expect(policyText(stack, 'EAsyncAccess')).toMatch(/GetObject.*data\/q\/input\/\*.*PutObject.*data\/q\/output\/\*/);
    expect(policyText(stack, 'EAsyncAccess')).toMatch(/kms:GenerateDataKey.*sns:Publish/);
  });

  test("an asynchronous endpoint's queue grows with the instance, up to the largest", () => {
    const queueOn = (type: string) =>
      containerOf(
        stackWith((scope) => ({
          model: asset(pythonModel('m', 'pass')),
          asyncInference: { bucket: bucketOf(scope) },
          instanceType: InstanceType.of(type),
        })),
      ).Environment.SMSERVE_MAX_QUEUE_MB;
    expect(['ml.g5.xlarge', 'ml.p6-b300.48xlarge'].map(queueOn)).toEqual(['2048', '524288']);
  });

  test('a caller of an asynchronous endpoint may write requests and read responses, where a property says', () => {
    const stack = stackWith((scope) => ({
      asyncInference: { bucket: bucketOf(scope), encryptionKey: new Key(scope, 'K') },
    }));
    expect(stack.endpoint.asyncLocations).toEqual({
      bucket: stack.node.findChild('Bucket'),
      inputPrefix: 'e/input/',
      outputPrefix: 'e/output/',
      failurePrefix: 'e/failure/',
    });
    stack.endpoint.grantInvokeAsync(new User(stack, 'U'));
    expect(policyText(stack, 'UDefaultPolicy')).toMatch(
      /InvokeEndpointAsync.*ListBucket.*PutObject.*data\/e\/input\/\*.*GetObject.*e\/output\/\*.*e\/failure\/\*.*kms:Decrypt/,
    );
    expect(() => stackWith().endpoint.asyncLocations).toThrow('give it asyncInference');
  });

  test('data is captured', () => {
    const stack = stackWith((scope) => ({ dataCapture: { bucket: bucketOf(scope), percent: 10, answers: false } }));
    expect(configOf(stack).DataCaptureConfig).toMatchObject({
      DestinationS3Uri: 's3://data/e',
      InitialSamplingPercentage: 10,
      CaptureOptions: [{ CaptureMode: 'Input' }],
    });
    expect(policyText(stack, 'ECaptureAccess')).toMatch(/PutObject.*data\/e\/\*/);
  });

  test('the volume has its key and size, and local disks take only the key', () => {
    const volume = (scope) => ({ volumeEncryptionKey: new Key(scope, 'K'), volumeSize: Size.gibibytes(100) });
    const stack = stackWith(volume);
    expect([configOf(stack).KmsKeyId, variantOf(stack).VolumeSizeInGB]).toEqual([
      { 'Fn::GetAtt': [named('K'), 'Arn'] },
      100,
    ]);
    expect(() => Template.fromStack(stackWith((scope) => ({ ...volume(scope), instanceType: GPU })))).toThrow(
      'remove volumeSize',
    );
    const onGpu = stackWith((scope) => ({ volumeEncryptionKey: new Key(scope, 'K'), instanceType: GPU }));
    expect([configOf(onGpu).KmsKeyId, warningsOf(onGpu)]).toEqual([configOf(stack).KmsKeyId, []]);
  });

  test('a model may be uncompressed', () => {
    const stack = stackWith((scope) => ({ model: ModelSource.fromBucketPrefix(bucketOf(scope), 'llm') }));
    expect(containerOf(stack)).toMatchObject({
      ModelDataSource: { S3DataSource: { S3Uri: 's3://data/llm/', S3DataType: 'S3Prefix', CompressionType: 'None' } },
    });
    expect(containerOf(stack)).not.toHaveProperty('ModelDataUrl');
    expect(JSON.stringify(resourcesOf(stack, 'AWS::IAM::Policy'))).toMatch(/data\/llm\/\*.*s3:ListBucket/);
  });
});

describe('access', () => {
  test('in a VPC, the model waits for its network access, and has connections', () => {
    let vpc: Vpc;
    const stack = stackWith((scope) => {
      vpc = new Vpc(scope, 'Vpc');
      return { vpc, enableNetworkIsolation: true };
    });
    new SecurityGroup(stack, 'Database', { vpc }).connections.allowFrom(stack.endpoint, Port.tcp(5432));
    expect(resourcesOf(stack, 'AWS::SageMaker::Model').EModel).toMatchObject({
      EnableNetworkIsolation: true,
      VpcConfig: {
        Subnets: [{ Ref: named('VpcPrivateSubnet1') }, { Ref: named('VpcPrivateSubnet2') }],
        SecurityGroupIds: [{}],
      },
      DependsOn: expect.arrayContaining([named('ENetworkAccess')]),
    });
    expect(propertiesOf(stack, 'AWS::EC2::SecurityGroupIngress').FromPort).toBe(5432);
    expect(() => stackWith().endpoint.connections).toThrow('give it a vpc');
  });

  test("the model is deleted first, then its interfaces are waited for, and then the role's policy and the group go", () => {
    const stack = stackWith((scope) => ({ vpc: new Vpc(scope, 'Vpc') }));
    const { VpcConfig, DependsOn } = resourcesOf(stack, 'AWS::SageMaker::Model').EModel;
    expect(DependsOn).toContainEqual(named('EDeployNetworkInterfaces'));
    expect(resourcesOf(stack, 'Custom::SmserveNetworkInterfaces').EDeployNetworkInterfaces).toMatchObject({
      SubnetIds: VpcConfig.Subnets,
      SecurityGroupIds: VpcConfig.SecurityGroupIds,
      IsShared: 'false',
      DependsOn: expect.arrayContaining(['ENetworkAccess', 'EDeployNetworkAccess'].map(named)),
    });
    expect(resourcesOf(stackWith(), 'Custom::SmserveNetworkInterfaces')).toEqual({});
  });

  test('with no deploy function to wait for them, there is a warning', () => {
    const stack = stackWith((scope) => {
      scope.node.setContext('cdk-sagemaker-serving:customResources', false);
      return { vpc: new Vpc(scope, 'Vpc') };
    });
    expect(warningsOf(stack)).toEqual([expect.stringContaining('deleting the stack may fail')]);
  });

  test('subnets that are public, or in one zone, get a warning', () => {
    const stack = stackWith((scope) => ({
      vpc: new Vpc(scope, 'Vpc', { maxAzs: 1 }),
      vpcSubnets: { subnetType: SubnetType.PUBLIC },
    }));
    expect(warningsOf(stack)).toEqual(['oneZone', 'publicSubnets'].map((id) => expect.stringContaining(id)));
  });

  test("an existing role gets its policies in the endpoint's stack, and may call the endpoint", () => {
    const stack = stackWith((scope) => ({
      role: new Role(new Stack(scope.node.root, 'Shared'), 'R', {
        assumedBy: new ServicePrincipal('sagemaker.amazonaws.com'),
      }),
    }));
    expect(Object.keys(resourcesOf(stack, 'AWS::IAM::Role'))).toEqual(['EDeployRole']);
    expect(resourcesOf(stack, 'AWS::IAM::Policy').EHosting.Roles).toEqual([{ 'Fn::ImportValue': named('Shared') }]);

    const shared = stackWith((scope) => ({
      role: new Role(scope, 'R', { assumedBy: new ServicePrincipal('sagemaker.amazonaws.com') }),
    }));
    shared.endpoint.grantInvoke(shared.endpoint.role);
    expect(policyText(shared, 'RDefaultPolicy')).toContain('InvokeEndpoint');
  });

  test('an immutable role is left alone', () => {
    const stack = stackWith((scope) => ({
      role: Role.fromRoleArn(scope, 'R', 'arn:aws:iam::123456789012:role/r', { mutable: false }),
    }));
    expect(resourcesOf(stack, 'AWS::SageMaker::Model').EModel).toMatchObject({
      ExecutionRoleArn: 'arn:aws:iam::123456789012:role/r',
      DependsOn: [],
    });
    expect(Object.keys(resourcesOf(stack, 'AWS::IAM::Policy')).filter((id) => !id.startsWith('EDeploy'))).toEqual([]);
  });

  test('an imported endpoint has grants, for chosen target models too, and metrics', () => {
    const stack = newStack();
    const endpoint = MultiModelEndpoint.fromEndpointName(stack, 'E', 'Many');
    endpoint.grantInvoke(new User(stack, 'U'), { targetModels: ['team/*'] });
    expect(propertiesOf(stack, 'AWS::IAM::Policy').PolicyDocument.Statement).toMatchObject([
      { Action: 'sagemaker:InvokeEndpoint', Condition: { StringLike: { 'sagemaker:TargetModel': ['team/*'] } } },
    ]);
    expect(endpoint.endpointArn).toMatch(/:endpoint\/many$/);
    expect(endpoint.metricLoadedModelCount()).toMatchObject({
      namespace: '/aws/sagemaker/Endpoints',
      dimensions: { EndpointName: 'Many', VariantName: 'AllTraffic' },
    });
    expect(() => endpoint.grantInvoke(new User(stack, 'V'), { targetModels: [] })).toThrow('targetModels is empty');
    expect(() => SingleModelEndpoint.fromEndpointName(stack, 'F', 'arn:aws:x')).toThrow(
      'letters, digits and inner hyphens',
    );
  });
});

const scaled = (more: object) => ({ autoScaling: { maxInstances: 3, concurrentRequests: 1, ...more } });
test.each([
  ['scale to zero', scaled({ minInstances: 0 }), 'can scale to zero only with inference components'],
  [
    'bounds that cross',
    scaled({ minInstances: 4 }),
    'autoScaling.maxInstances is 3; it must be a whole number, 4 or more',
  ],
  [
    'a count outside them',
    { ...scaled({}), instanceCount: 9 },
    'instanceCount is 9; it must be a whole number from 1 to 3',
  ],
  ['no target', scaled({ concurrentRequests: undefined }), 'autoScaling has no target'],
  ['a GPU target', scaled({ gpuPercent: 50 }), 'ml.c7i.xlarge has no GPU'],
  ['a queue target', scaled({ queuedRequests: 5 }), 'only an asynchronous endpoint has a queue'],
  ['a burstable type', { ...scaled({}), instanceType: InstanceType.of('ml.t2.large') }, 'does not scale the burstable'],
  [
    'a canary of one',
    { updateStrategy: UpdateStrategy.canary() },
    'this endpoint may have 1; use UpdateStrategy.blueGreen()',
  ],
  [
    'a step too large',
    () => ({ updateStrategy: UpdateStrategy.linear({ stepPercent: 60 }) }),
    'stepPercent is 60; it must be a whole number from 10 to 50',
  ],
  ['subnets with no VPC', { vpcSubnets: {} }, 'vpcSubnets is given with no vpc'],
  ['asynchronous inference with no bucket', { asyncInference: {} }, 'asyncInference.bucket must be given'],
  [
    'capturing nothing',
    (stack) => ({ dataCapture: { bucket: bucketOf(stack), requests: false, answers: false } }),
    'neither requests nor responses',
  ],
  [
    'an archive as a prefix',
    (stack) => ({ model: ModelSource.fromBucketPrefix(bucketOf(stack), 'a.tar.gz') }),
    'use ModelSource.fromBucket',
  ],
  ['a volume too large', { volumeSize: Size.tebibytes(1) }, 'volumeSize in GiB is 1024'],
])('fails on %s', (_title, props, message) => {
  expect(() => stackWith(props)).toThrow(message);
});

test('fails on asynchronous inference for many models', () => {
  expect(() => stackWith((stack) => ({ asyncInference: { bucket: bucketOf(stack) } }), MultiModelEndpoint)).toThrow(
    'refuses asyncInference on a multi-model endpoint',
  );
});

test('a multi-model endpoint takes props that are left undefined, and any image on a documented GPU type', () => {
  const warnings = (props: object) => warningsOf(stackWith(props, MultiModelEndpoint));
  expect(warnings({ dataCapture: undefined, asyncInference: undefined, instanceType: GPU })).toEqual([]);
  expect(warnings({ instanceType: InstanceType.of('ml.g6e.xlarge') })).toEqual([
    expect.stringContaining('gpuMultiModel'),
  ]);
});

test('stacks that share a role have policies of their own, and no cycle through a key', () => {
  const shared = newStack('Shared');
  const role = new Role(shared, 'R', { assumedBy: new ServicePrincipal('sagemaker.amazonaws.com') });
  const stacks = ['Dev', 'Prod'].map((id) => {
    const stack = new Stack(shared.node.root, id);
    const model = ModelSource.fromBucket(new Bucket(stack, 'B', { encryptionKey: new Key(stack, 'K') }), 'm.tar.gz');
    new SingleModelEndpoint(stack, 'E', { role, model, instanceType: GPU });
    return stack;
  });
  expect(stacks.map((stack) => resourcesOf(stack, 'AWS::IAM::Policy').EHosting.PolicyName)).toEqual([
    named('DevE'),
    named('ProdE'),
  ]);
});

test('fails on data capture with asynchronous inference', () => {
  const stack = stackWith((scope) => {
    const bucket = bucketOf(scope);
    return { asyncInference: { bucket }, dataCapture: { bucket } };
  });
  expect(() => Template.fromStack(stack)).toThrow('refuses data capture on an asynchronous endpoint');
});
