import { CfnParameter, Duration, Lazy, Size } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { describe, expect, test } from 'vitest';
import { InferenceComponentEndpoint, InstanceType, ModelSource, Runtime, UpdateStrategy } from '../../dist/lib';
import { onnxModel, pipeline, pythonModel, X_TO_Y } from '../support/models';
import {
  asset,
  bucketOf,
  CPU,
  errorOf,
  GPU,
  named,
  newStack,
  notesOf,
  policyText,
  resourcesOf,
  variantOf,
  warningsOf,
} from '../support/stacks';

const double = asset(onnxModel('m', 'double'));
const FOUR_GPUS = InstanceType.of('ml.g5.12xlarge');

/** A stack with one endpoint, `P`, and a component for each entry of `components`. */
function poolWith(components: Record<string, object>, props: object | ((stack) => object) = {}) {
  const stack = newStack();
  const more = typeof props === 'function' ? props(stack) : props;
  const pool = new InferenceComponentEndpoint(stack, 'P', {
    instanceType: GPU,
    endpointName: 'p',
    maxInstances: 8,
    ...more,
  });
  for (const [id, own] of Object.entries(components)) pool.addComponent(id, { model: double, ...own });
  return Object.assign(stack, { pool });
}

/** A component whose archive needs no packing, for the tests that are about its numbers. */
const opaque = (more: object) => ({
  model: undefined,
  runtime: Runtime.fromContainer('123456789012.dkr.ecr.us-east-1.amazonaws.com/any:1'),
  smokeTest: { enabled: false },
  ...more,
});

const componentsOf = (stack) => resourcesOf(stack, 'AWS::SageMaker::InferenceComponent');
const shareOf = (stack, id = 'A') => componentsOf(stack)[`PComponents${id}`].Specification.ComputeResourceRequirements;
const containerOf = (stack, id = 'A') =>
  resourcesOf(stack, 'AWS::SageMaker::Model')[`PComponents${id}Model`].PrimaryContainer;
const logicalIdsOf = (stack) =>
  Object.keys(Template.fromStack(stack).findResources('AWS::SageMaker::InferenceComponent'));

describe('an endpoint with two components that scale to zero', () => {
  const autoScaling = { minCopies: 0, maxCopies: 2 };
  const stack = poolWith(
    { A: { autoScaling, componentName: 'embed' }, B: { model: asset(pipeline()), gpus: 0, autoScaling } },
    (scope) => ({ minInstances: 0, maxInstances: 4, monitoring: { topic: new Topic(scope, 'T'), dashboard: true } }),
  );
  const [one, all] = ['One', 'All'].map((id) => new Role(stack, id, { assumedBy: new AccountRootPrincipal() }));
  stack.pool.components[0].grantInvoke(one);
  stack.pool.grantInvoke(all);
  stack.pool.addComponent('Late', opaque({ gpus: 0, memory: Size.mebibytes(512), autoScaling }));

  test('has a variant with no model, whose instances follow the copies', () => {
    expect(variantOf(stack)).toEqual({
      VariantName: 'AllTraffic',
      InstanceType: 'ml.g5.xlarge',
      InitialInstanceCount: 1,
      InferenceAmiVersion: 'al2023-ami-sagemaker-inference-gpu-4-1',
      ManagedInstanceScaling: { Status: 'ENABLED', MinInstanceCount: 0, MaxInstanceCount: 4 },
      RoutingConfig: { RoutingStrategy: 'LEAST_OUTSTANDING_REQUESTS' },
    });
    expect(resourcesOf(stack, 'AWS::SageMaker::EndpointConfig').PConfig.ExecutionRoleArn).toEqual({
      'Fn::GetAtt': [named('PRole'), 'Arn'],
    });
    expect([warningsOf(stack), notesOf(stack).filter((note) => note.includes('while idle'))]).toEqual([[], []]);
  });

  test('starts each with one copy, which an alarm starts again after it has gone', () => {
    expect(componentsOf(stack).PComponentsA).toMatchObject({
      InferenceComponentName: 'embed',
      RuntimeConfig: { CopyCount: 1 },
    });
    expect(resourcesOf(stack, 'AWS::ApplicationAutoScaling::ScalableTarget').PComponentsBScaling).toMatchObject({
      ResourceId: 'inference-component/p-b',
      ScalableDimension: 'sagemaker:inference-component:DesiredCopyCount',
      MinCapacity: 0,
      MaxCapacity: 2,
    });
    expect(resourcesOf(stack, 'AWS::CloudWatch::Alarm').PComponentsAScalingWakeAlarm).toMatchObject({
      Namespace: 'AWS/SageMaker',
      MetricName: 'NoCapacityInvocationFailures',
      Dimensions: [{ Name: 'InferenceComponentName', Value: 'embed' }],
      AlarmActions: [{ Ref: named('PComponentsAScalingWake') }],
    });
  });

  test('creates components one at a time after the endpoint, and scales each after its smoke test', () => {
    const { PComponentsA, PComponentsB } = componentsOf(stack);
    expect(PComponentsA.EndpointName).toEqual({ 'Fn::GetAtt': [named('P'), 'EndpointName'] });
    expect(PComponentsB.DependsOn).toContain(logicalIdsOf(stack)[0]);
    const targets = resourcesOf(stack, 'AWS::ApplicationAutoScaling::ScalableTarget');
    expect(targets.PComponentsAScaling.DependsOn).toContainEqual(named('PComponentsADeploySmokeTest'));
    expect(targets.PComponentsLateScaling.DependsOn).toEqual([logicalIdsOf(stack)[2]]);
  });

  test('serves an ensemble as one component, on the image for its own hardware', () => {
    expect(containerOf(stack, 'B').Environment).toMatchObject({
      SMSERVE_DEFAULT_MODEL: 'batcher',
      SMSERVE_PRELOAD_MODELS: 'embedder,double,increment',
    });
    expect(containerOf(stack, 'B').Image).not.toEqual(containerOf(stack).Image);
    expect(shareOf(stack, 'B')).not.toHaveProperty('NumberOfAcceleratorDevicesRequired');
  });

  test('grants one component, or all of them, also those added later', () => {
    const granted = (id) => logicalIdsOf(stack).map((each) => policyText(stack, `${id}DefaultPolicy`).includes(each));
    expect([granted('One'), granted('All')]).toEqual([
      [true, false, false],
      [true, true, true],
    ]);
  });

  test("gives each its own log group, smoke test and alarms, which notify the endpoint's topic", () => {
    expect(policyText(stack, 'PHosting')).toContain('log-group:/aws/sagemaker/InferenceComponents/embed:*');
    expect(policyText(stack, 'PComponentsADeployCallAccess')).toContain(logicalIdsOf(stack)[0]);
    expect(resourcesOf(stack, 'AWS::CloudWatch::Alarm').PComponentsAGpuMemoryAlarm).toMatchObject({
      Namespace: '/aws/sagemaker/InferenceComponents',
      MetricName: 'GPUMemoryUtilizationNormalized',
      AlarmActions: [{ Ref: named('T') }],
    });
    const dashboards = Object.values(resourcesOf(stack, 'AWS::CloudWatch::Dashboard'));
    expect(dashboards.map((each) => JSON.stringify(each).match(/## \w+/g))).toEqual([['## A', '## B', '## Late']]);
  });
});

describe("a component's share", () => {
  const python = (config: string) => ({ model: asset(pythonModel('m', 'return x', X_TO_Y + config)) });

  test("is one GPU with half of that GPU's vCPUs, and the server is told so", () => {
    const stack = poolWith({ A: {} }, { instanceType: FOUR_GPUS });
    expect(shareOf(stack)).toMatchObject({ NumberOfAcceleratorDevicesRequired: 1, NumberOfCpuCoresRequired: 6 });
    expect(containerOf(stack).Environment.SMSERVE_VCPUS).toBe('6');
    expect(notesOf(stack)).toContainEqual(
      expect.stringMatching(/each copy reserves \d+ MiB of memory, 6 cores, 1 GPU/),
    );
  });

  test('follows the devices and the workers that a config asks for', () => {
    const { pool } = poolWith(
      {
        Listed: { model: asset(onnxModel('m', 'double', 'instance_group { kind: KIND_GPU gpus: [0, 2] }')) },
        One: python('instance_group { kind: KIND_CPU }'),
        Three: python('instance_group { kind: KIND_CPU count: 3 }'),
      },
      { instanceType: FOUR_GPUS },
    );
    const [listed, one, three] = pool.components;
    expect([listed.gpus, one.gpus, one.cpuCores, three.cpuCores]).toEqual([3, 0, 1, 3]);
    expect(three.memory.toMebibytes()).toBeGreaterThan(one.memory.toMebibytes());
  });

  test('can be set, and has only as many workers as its memory holds', () => {
    const given = { memory: Size.mebibytes(512), maxMemory: Size.gibibytes(1), cpuCores: 3 };
    const stack = poolWith({ A: { ...python(''), ...given } }, { instanceType: CPU });
    expect(shareOf(stack)).toEqual({
      MinMemoryRequiredInMb: 512,
      MaxMemoryRequiredInMb: 1024,
      NumberOfCpuCoresRequired: 3,
    });
    expect(containerOf(stack).Environment).toMatchObject({
      SMSERVE_VCPUS: '3',
      SMSERVE_WORKERS_PER_VCPU: '0.6667',
      SMSERVE_WORKER_MEMORY_MB: '512',
      SMSERVE_MEMORY_LIMIT_MB: '1024',
    });
  });

  test("holds the workers that are asked for, and limits those of AWS's container", () => {
    const script = asset({ 'code/inference.py': 'import torch\ndef model_fn(folder): pass' });
    const runtime = Runtime.pytorch('pytorch-inference:2.6.0-cpu-py312');
    const stack = poolWith(
      {
        A: { model: script, runtime, cpuCores: 3, memory: Size.gibibytes(1) },
        Two: { ...python(''), cpuCores: 2 },
        Eight: { ...python(''), cpuCores: 2, workersPerVcpu: 4 },
      },
      { instanceType: CPU },
    );
    expect(containerOf(stack).Environment).toEqual({ SAGEMAKER_MODEL_SERVER_WORKERS: '1' });
    expect(['Two', 'Eight'].map((id) => shareOf(stack, id).MinMemoryRequiredInMb)).toEqual([512, 1280]);
  });

  test('is a default for an archive in a bucket, with no alarm on memory that was only guessed', () => {
    const stack = poolWith({});
    stack.pool.addComponent('A', { model: ModelSource.fromBucket(bucketOf(stack), 'model.tar.gz') });
    expect(shareOf(stack)).toMatchObject({ MinMemoryRequiredInMb: 2048, NumberOfAcceleratorDevicesRequired: 1 });
    expect(resourcesOf(stack, 'AWS::CloudWatch::Alarm')).not.toHaveProperty('PComponentsAMemoryAlarm');
  });

  test('is what the models are checked against', () => {
    const onGpu = asset(onnxModel('m', 'double', 'instance_group { kind: KIND_GPU }'));
    expect(errorOf(poolWith({ A: { model: onGpu, gpus: 0 } }))).toMatch(
      /GPU_REQUIRED.*its share of ml.g5.xlarge has none/s,
    );
    expect(warningsOf(poolWith({ A: { memory: Size.mebibytes(128) } }))).toEqual([
      expect.stringMatching(/need an estimated \d+ MiB of memory, and each copy reserves 128 MiB/),
    ]);
  });
});

describe('synthesis says when the copies do not fit', () => {
  const zero = { autoScaling: { minCopies: 0, maxCopies: 1 } };
  test.each([
    [{ A: { gpus: 2 } }, {}, "a copy of 'A' reserves 2 GPUs, and ml.g5.xlarge has 1 GPU"],
    [{ A: { gpus: 1 } }, { instanceType: CPU }, 'reserves 1 GPU, and ml.c7i.xlarge has 0 GPUs'],
    [{ A: { memory: Size.gibibytes(20) } }, {}, '20480 MiB of memory, and ml.g5.xlarge has 16384'],
    [{ A: zero, B: zero, C: zero }, { maxInstances: 2 }, /'A', 'B', 'C' start with 3 GPUs.*raise maxInstances to 3/],
    [{ A: { gpus: 3, copyCount: 4 } }, { instanceType: FOUR_GPUS, maxInstances: 3 }, 'raise maxInstances to 4'],
    [
      { A: { cpuCores: 6 } },
      { instanceType: InstanceType.of('ml.g5.2xlarge'), fallbackInstanceTypes: [GPU] },
      'reserves 6 cores, and ml.g5.xlarge has 4',
    ],
  ])('an error for %j on %j', (components, props, message) => {
    const all = Object.entries(components).map(([id, each]) => [id, opaque(each)]);
    expect(errorOf(poolWith(Object.fromEntries(all), props))).toMatch(message);
  });

  test.each([
    [{ memory: Size.gibibytes(12) }, 8, 'SageMaker keeps part of each instance for itself'],
    [{ autoScaling: { maxCopies: 4 } }, 3, "'A' cannot reach its maxCopies, which needs 4"],
    [{}, 1, /an update of 'A' starts new copies.*raise that to 2/],
    [{ copyCount: 3 }, 4, /an update of 'A'.*raise that to 6/],
  ])('a warning for %j on %d instances', (props, maxInstances, message) => {
    expect(warningsOf(poolWith({ A: opaque(props) }, { maxInstances }))).toEqual([expect.stringMatching(message)]);
  });

  test('nothing for maximums that fit only one at a time, or for a limit that is a token', () => {
    const scaled = opaque({ autoScaling: { minCopies: 0, maxCopies: 4 } });
    const token = (stack) => ({ maxInstances: new CfnParameter(stack, 'Most', { type: 'Number' }).valueAsNumber });
    for (const props of [{ maxInstances: 4 }, token])
      expect(warningsOf(poolWith({ A: scaled, B: scaled }, props))).toEqual([]);
  });
});

test('a rolling update needs room for one step, and the alarms roll it back', () => {
  const updateStrategy = UpdateStrategy.rolling({ bakeTime: Duration.minutes(2) });
  const stack = poolWith({ A: opaque({ copyCount: 3, updateStrategy }) }, { maxInstances: 4 });
  expect(componentsOf(stack).PComponentsA).toMatchObject({
    DeploymentConfig: {
      RollingUpdatePolicy: { MaximumBatchSize: { Type: 'COPY_COUNT', Value: 1 }, WaitIntervalInSeconds: 120 },
      AutoRollbackConfiguration: {
        Alarms: ['Errors', 'Latency'].map((id) => ({ AlarmName: { Ref: named(`PComponentsA${id}Alarm`) } })),
      },
    },
    DependsOn: expect.arrayContaining([named('PComponentsAAlarmAccess')]),
  });
  expect(warningsOf(stack)).toEqual([]);
});

test('a component is replaced if its name or its endpoint changes, and otherwise updated', () => {
  const idWith = (own, props = {}) => logicalIdsOf(poolWith({ A: opaque({ componentName: 'a', ...own }) }, props))[0];
  const ids = [idWith({}), idWith({ cpuCores: 1 }), idWith({ componentName: 'b' }), idWith({}, { endpointName: 'q' })];
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 3]);
});

test("a grant to the endpoint's own role refers to nothing that waits for that role", () => {
  const stack = poolWith({ A: opaque({}) });
  stack.pool.grantInvoke(stack.pool);
  const policy = policyText(stack, 'PRoleDefaultPolicy');
  expect(policy).toMatch(/:endpoint\/p".*:inference-component\/p-a"/);
  expect(policy).not.toMatch(/"Ref":"P/);
});

test("synthesis says when a role's policies near IAM's limit, and fails past it", () => {
  const withStored = (count: number) => {
    const stack = poolWith({}, { maxInstances: 99 });
    const bucket = bucketOf(stack);
    for (let index = 0; index < count; index++)
      stack.pool.addComponent(
        `C${index}`,
        opaque({ model: ModelSource.fromBucket(bucket, `${'a'.repeat(800)}.tar.gz`) }),
      );
    return stack;
  };
  expect(warningsOf(withStored(8))).toEqual([
    expect.stringMatching(/policies of Test\/P\/Role have at least \d{4} characters/),
  ]);
  expect(errorOf(withStored(10))).toContain('POLICIES_TOO_LARGE');
});

test('a generated name is valid, whatever the id and however long the endpoint name', () => {
  const { pool } = poolWith(
    { 'a b': opaque({}), a_b: opaque({}), Default: opaque({}) },
    { endpointName: 'p'.repeat(60) },
  );
  const names = pool.components.map(({ componentName }) => componentName);
  expect(new Set(names.filter((name) => /^[a-z\d][a-z\d-]{0,61}[a-z\d]$/.test(name))).size).toBe(3);
});

test('the config and every model have the same network, whose interfaces a deletion waits for', () => {
  const stack = poolWith({ A: {} }, (scope) => ({ vpc: new Vpc(scope, 'Vpc'), enableNetworkIsolation: true }));
  const { VpcConfig, EnableNetworkIsolation, DependsOn } = resourcesOf(stack, 'AWS::SageMaker::EndpointConfig').PConfig;
  expect([VpcConfig.Subnets.length, EnableNetworkIsolation]).toEqual([2, true]);
  expect(DependsOn).toContainEqual(named('PDeployNetworkInterfaces'));
  expect(resourcesOf(stack, 'AWS::SageMaker::Model').PComponentsAModel).toMatchObject({
    VpcConfig,
    EnableNetworkIsolation,
  });
});

test("the AMI is the one that the components' images need", () => {
  const runtime = Runtime.pytorch('pytorch-inference:2.6.0-gpu-py312');
  const stack = poolWith({});
  stack.pool.addComponent('A', { model: ModelSource.fromBucket(bucketOf(stack), 'model.tar.gz'), runtime });
  expect(variantOf(stack).InferenceAmiVersion).toBe('al2-ami-sagemaker-inference-gpu-3-1');
  expect(Object.keys(containerOf(stack).Environment)).toEqual(['SAGEMAKER_MODEL_SERVER_WORKERS']);
});

test('a GPU that no component uses is warned of, and so is an endpoint with no component', () => {
  expect([poolWith({ A: opaque({ gpus: 0 }) }), poolWith({})].map(warningsOf)).toEqual([
    [expect.stringContaining('no component would use a GPU of ml.g5.xlarge')],
    [expect.stringContaining('it has no component')],
  ]);
});

test('a GPU that stays on gets a note with the way to its price and to zero', () => {
  expect(notesOf(poolWith({ A: opaque({}) }, { minInstances: 0 }))).toContainEqual(
    expect.stringMatching(/while idle.*npx smserve cost.*minCopies: 0/),
  );
});

test.each([
  [{ gpus: 0.5 }, 'SageMaker gives a copy only whole GPUs'],
  [{ cpuCores: 0.1 }, 'cpuCores is 0.1; it must be 0.25 or more'],
  [{ memory: Size.mebibytes(64) }, 'memory in MiB is 64'],
  [{ memory: 1024 }, 'memory must be a Size'],
  [{ memory: Size.gibibytes(2), maxMemory: Size.gibibytes(1) }, 'maxMemory in MiB is 1024'],
  [{ copyCount: 0 }, 'copyCount is 0'],
  [{ autoScaling: { minCopies: 3, maxCopies: 2 } }, 'autoScaling.maxCopies is 2'],
  [{ autoScaling: { maxInstances: 2 } }, 'a component takes minCopies and maxCopies'],
  [{ componentName: 'a_b' }, "componentName is 'a_b'"],
  [{ componentName: 'P-First' }, 'Test/P/Components/First has the name'],
  [{ updateStrategy: UpdateStrategy.rolling() }, 'this component may have 1'],
  [{ copyCount: 2, updateStrategy: UpdateStrategy.canary() }, 'only all at once or by rolling'],
  [{ runtime: undefined }, 'model must be given'],
])('a component fails on %j', (props, message) => {
  expect(() => poolWith({ First: opaque({}), A: opaque(props) })).toThrow(message);
});

test.each([
  [{ instanceType: undefined }, 'instanceType must be given'],
  [{ minInstances: 3, maxInstances: 2 }, 'maxInstances is 2'],
  [{ minInstances: Lazy.number({ produce: () => 3 }) }, 'minInstances decides other values'],
  [{ instanceType: InstanceType.of('ml.t2.medium') }, 'does not scale the burstable'],
  [{ model: 'any' }, 'takes no model; give it to addComponent'],
  [{ autoScaling: { maxInstances: 2 } }, 'set minInstances and maxInstances here'],
])('the endpoint fails on %j', (props, message) => {
  expect(() => poolWith({}, props)).toThrow(message);
});
