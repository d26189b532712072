import { Size } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { describe, expect, test } from 'vitest';
import {
  InstanceType,
  ModelSource,
  MultiModelEndpoint,
  RoutingStrategy,
  Runtime,
  UpdateStrategy,
} from '../../dist/lib';
import { onnxModel, X_TO_Y } from '../support/models';
import {
  asset,
  bucketOf,
  CPU,
  endpointOf,
  errorOf,
  GPU,
  named,
  notesOf,
  propertiesOf,
  resourcesOf,
  stackWith,
  variantOf,
  warningsOf,
} from '../support/stacks';

const model = asset(onnxModel('m', 'triple', X_TO_Y));
const autoScaling = { maxInstances: 4, concurrentRequests: 8 };
const configOf = (stack) => propertiesOf(stack, 'AWS::SageMaker::EndpointConfig');
const type = (name: string) => InstanceType.of(`ml.${name}`);

/** An endpoint whose archive needs no packing, for the tests that are about something else. */
const stored = (props = {}) =>
  stackWith((stack) => ({ model: ModelSource.fromBucket(bucketOf(stack), 'a.tar.gz'), ...props }));
const storedModelOf = (stack) => ModelSource.fromBucket(stack.node.findChild('Bucket'), 'b.tar.gz');

describe('a second production variant', () => {
  const stack = stackWith((scope) => ({
    vpc: new Vpc(scope, 'Vpc'),
    environment: { MINE: 'x' },
    updateStrategy: UpdateStrategy.blueGreen(),
  }));
  const variant = stack.endpoint.addVariant('B', { model, weight: 0.1, instanceType: GPU, autoScaling });
  stack.endpoint.addVariant('Config', { model, weight: 0, inheritContainer: false });

  test('has its own model, type, image and weight', () => {
    expect(configOf(stack).ProductionVariants).toMatchObject([
      { VariantName: 'AllTraffic', InitialVariantWeight: 1, InstanceType: CPU.name },
      {
        VariantName: 'B',
        InitialVariantWeight: 0.1,
        InstanceType: GPU.name,
        InferenceAmiVersion: expect.any(String),
        ModelName: { 'Fn::GetAtt': [named('EVariantsBModel'), 'ModelName'] },
      },
      { VariantName: 'Config', InitialVariantWeight: 0, InstanceType: CPU.name },
    ]);
  });

  test("shares the endpoint's role and network, and its container's props unless told not to", () => {
    const { EModel, EVariantsBModel, EVariantsConfigModel } = resourcesOf(stack, 'AWS::SageMaker::Model');
    const { ExecutionRoleArn, VpcConfig } = EModel;
    expect(EVariantsBModel).toMatchObject({
      ExecutionRoleArn,
      VpcConfig,
      PrimaryContainer: { Environment: { MINE: 'x' } },
    });
    expect(EVariantsConfigModel.PrimaryContainer.Environment).not.toHaveProperty('MINE');
    expect(notesOf(stack)).toContainEqual(expect.stringContaining("it has the endpoint's environment"));
  });

  test('scales by itself, and new weights apply although the capacity is kept', () => {
    const { ResourceId } = resourcesOf(stack, 'AWS::ApplicationAutoScaling::ScalableTarget').EVariantsBScaling;
    expect(ResourceId['Fn::Join'][1].at(-1)).toBe('/variant/B');
    expect(endpointOf(stack)).toMatchObject({
      RetainAllVariantProperties: true,
      ExcludeRetainedVariantProperties: [
        { VariantPropertyType: 'DataCaptureConfig' },
        { VariantPropertyType: 'DesiredWeight' },
      ],
    });
  });

  test('is scaled only after every smoke test, since a rollback could not remove it', () => {
    const { DependsOn } = resourcesOf(stack, 'AWS::ApplicationAutoScaling::ScalableTarget').EVariantsBScaling;
    expect(DependsOn).toEqual(['E', 'EVariantsB', 'EVariantsConfig'].map((id) => named(`${id}DeploySmokeTest`)));
  });

  test('has its own metrics and alarms, which roll an update back too', () => {
    expect(variant.metricInvocations().dimensions).toEqual({ EndpointName: 'e', VariantName: 'B' });
    expect(variant.alarms.map(({ node }) => node.id)).toContain('GpuMemoryAlarm');
    const { Alarms } = endpointOf(stack).DeploymentConfig.AutoRollbackConfiguration;
    expect(Alarms).toHaveLength(6);
    expect(Alarms).toContainEqual({ AlarmName: { Ref: named('EVariantsBErrorsRollbackAlarm') } });
  });

  test('has its own smoke test, and the first one then names its variant', () => {
    const functions = Object.values(resourcesOf(stack, 'AWS::Lambda::Function'));
    expect(functions.map(({ Environment }) => Environment.Variables.VARIANT_NAME)).toEqual([
      'AllTraffic',
      'B',
      'Config',
    ]);
  });
});

test("a variant leaves the endpoint's resources their ids", () => {
  const [before, after] = [stored(), stored()];
  after.endpoint.addVariant('B', { model: storedModelOf(after) });
  const idsOf = (stack) => Object.keys(Template.fromStack(stack).toJSON().Resources);
  expect(idsOf(after)).toEqual(expect.arrayContaining(idsOf(before)));
  expect(endpointOf(after)).not.toHaveProperty('RetainAllVariantProperties');
});

test("a shadow variant's alarms roll nothing back", () => {
  const stack = stored({ updateStrategy: UpdateStrategy.blueGreen(), autoScaling });
  const { alarms } = stack.endpoint.addShadowVariant('Next', { model: storedModelOf(stack), weight: 0.5 });
  expect(configOf(stack)).toMatchObject({
    ProductionVariants: [{ VariantName: 'AllTraffic', InitialVariantWeight: 1 }],
    ShadowProductionVariants: [{ VariantName: 'Next', InitialVariantWeight: 0.5, InstanceType: CPU.name }],
  });
  const { DeploymentConfig, ExcludeRetainedVariantProperties } = endpointOf(stack);
  expect([alarms.length, DeploymentConfig.AutoRollbackConfiguration.Alarms.length]).toEqual([3, 2]);
  expect(ExcludeRetainedVariantProperties).toContainEqual({ VariantPropertyType: 'DesiredWeight' });
});

test("a variant's archive is checked against its own instance type", () => {
  const stack = stored({ instanceType: GPU });
  const onGpu = asset(onnxModel('m', 'double', 'instance_group { kind: KIND_GPU }'));
  stack.endpoint.addVariant('B', { model: onGpu, instanceType: CPU });
  expect(errorOf(stack)).toMatch(/Test\/E\/Variants\/B.*asks for a GPU, and ml.c7i.xlarge has none/s);
});

test.each([
  ['a name that SageMaker refuses', {}, [['addVariant', 'new model']], "the variant's id is 'new model'"],
  ['a name that is taken', {}, [['addVariant', 'alltraffic']], "already has a variant 'alltraffic'"],
  ['a negative weight', {}, [['addVariant', 'B', { weight: -1 }]], 'weight is -1'],
  ['a shadow that gets more than all', {}, [['addShadowVariant', 'B', { weight: 50 }]], 'above 0 and at most 1'],
  [
    'a shadow after a variant',
    {},
    [
      ['addVariant', 'B'],
      ['addShadowVariant', 'C'],
    ],
    'exactly one production variant',
  ],
  [
    'a variant after a shadow',
    {},
    [
      ['addShadowVariant', 'B'],
      ['addVariant', 'C'],
    ],
    'exactly one production variant',
  ],
  ['an eleventh variant', {}, [...'BCDEFGHIJK'].map((id) => ['addVariant', id]), 'allows an endpoint 10 production'],
  [
    "an expected answer of a shadow's",
    {},
    [['addShadowVariant', 'B', { smokeTest: { samples: [{ body: '{}', expectedAnswer: '1' }] } }]],
    'can have no expectedAnswer',
  ],
  [
    'a rolling update',
    { instanceCount: 2, updateStrategy: UpdateStrategy.rolling() },
    [['addVariant', 'B']],
    'refuses a rolling update on an endpoint with a second variant',
  ],
  [
    'a canary of a variant with one instance',
    { instanceCount: 2, updateStrategy: UpdateStrategy.canary() },
    [['addVariant', 'B']],
    'Test/E/Variants/B: a canary update moves at most half',
  ],
])('it fails on %s', (_title, props, calls, message) => {
  const runtime = Runtime.fromContainer('123456789012.dkr.ecr.us-east-1.amazonaws.com/any:1');
  const { endpoint } = stored({ runtime, smokeTest: { enabled: false }, ...props });
  expect(() => calls.map(([method, id, more]) => endpoint[method](id, { ...more }))).toThrow(message);
});

test('a multi-model or an asynchronous endpoint takes no variant', () => {
  const many = stackWith((stack) => ({ models: undefined, bucket: bucketOf(stack) }), MultiModelEndpoint).endpoint;
  expect(() => many.addVariant('B', { model })).toThrow('refuses a second variant on a multi-model endpoint');
  const queued = stackWith((stack) => ({ asyncInference: { bucket: bucketOf(stack) } })).endpoint;
  expect(() => queued.addShadowVariant('B', { model })).toThrow('refuses a shadow variant on an asynchronous endpoint');
});

describe('routing and fallback types', () => {
  test('are properties of the variant, which an added variant of the same type has too', () => {
    const stack = stored({
      instanceType: GPU,
      fallbackInstanceTypes: [type('g6.xlarge'), type('g4dn.xlarge')],
      routingStrategy: RoutingStrategy.LEAST_OUTSTANDING_REQUESTS,
    });
    stack.endpoint.addShadowVariant('Next', { model: storedModelOf(stack) });
    const expected = {
      InstancePools: ['g5', 'g6', 'g4dn'].map((name, index) => ({
        InstanceType: `ml.${name}.xlarge`,
        Priority: index + 1,
      })),
      RoutingConfig: { RoutingStrategy: 'LEAST_OUTSTANDING_REQUESTS' },
    };
    expect(configOf(stack)).toMatchObject({ ProductionVariants: [expected], ShadowProductionVariants: [expected] });
    expect(variantOf(stack)).not.toHaveProperty('InstanceType');
    expect(warningsOf(stack)).toEqual([]);
  });

  test('the models are checked against each fallback type', () => {
    const onSecondGpu = asset(onnxModel('m', 'double', 'instance_group { kind: KIND_GPU gpus: 1 }'));
    const stack = stackWith({ model: onSecondGpu, instanceType: type('g5.12xlarge'), fallbackInstanceTypes: [GPU] });
    expect(errorOf(stack)).toContain('lists GPU 1, but ml.g5.xlarge has 1 GPU');
  });

  test('a different number of GPUs, or a volume on local disks, is reported', () => {
    expect(warningsOf(stored({ instanceType: GPU, fallbackInstanceTypes: [type('g5.12xlarge')] }))).toEqual([
      expect.stringContaining('ml.g5.xlarge has 1 GPU and ml.g5.12xlarge has 4'),
    ]);
    const stack = stored({ fallbackInstanceTypes: [type('c5d.xlarge')], volumeSize: Size.gibibytes(20) });
    expect(errorOf(stack)).toContain('a volume size on ml.c5d.xlarge');
  });

  test.each([
    [{ fallbackInstanceTypes: [GPU] }, 'ml.g5.xlarge has a GPU and ml.c7i.xlarge does not'],
    [{ fallbackInstanceTypes: [type('c7g.xlarge')] }, 'ml.c7g.xlarge has an Arm processor'],
    [{ instanceType: GPU, fallbackInstanceTypes: [type('p3.2xlarge')] }, "needs SageMaker's default AMI"],
    [{ fallbackInstanceTypes: [CPU] }, 'name ml.c7i.xlarge twice'],
    [{ fallbackInstanceTypes: ['ml.c5.xlarge'] }, 'fallbackInstanceTypes must be given, as in [InstanceType.of('],
    [{ fallbackInstanceTypes: [1, 2, 4, 9, 18].map((n) => type(`c5.${n}xlarge`)) }, 'from 0 to 4'],
    [{ fallbackInstanceTypes: [type('t2.xlarge')], autoScaling }, 'does not scale the burstable ml.t2.xlarge'],
    [{ routingStrategy: 'fastest' }, "routingStrategy is 'fastest'"],
  ])('it fails on %j', (props, message) => {
    expect(() => stored(props)).toThrow(message);
  });
});
