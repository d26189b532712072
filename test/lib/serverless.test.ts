import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { Duration, Size } from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { ModelSource, Runtime, ServerlessEndpoint, UpdateStrategy } from '../../dist/lib';
import { folder } from '../support/files';
import { declare, onnxModel, pythonModel, X_TO_Y } from '../support/models';
import {
  asset,
  bucketOf,
  CPU,
  containerOf,
  errorOf,
  newStack,
  notesOf,
  resourcesOf,
  variantOf,
  warningsOf,
} from '../support/stacks';

const double = asset(onnxModel('m', 'double'));

const requiring = (requirements: string, config = '') => ({
  ...pythonModel('m', 'return x', X_TO_Y + config),
  'm/requirements.txt': requirements,
});

function serverlessWith(props: object | ((stack) => object) = {}) {
  const stack = newStack();
  const more = typeof props === 'function' ? props(stack) : props;
  return Object.assign(stack, { endpoint: new ServerlessEndpoint(stack, 'E', { model: double, ...more }) });
}

test('it has the least memory for a small model, one worker, a smoke test and alarms', () => {
  const stack = serverlessWith();
  expect(variantOf(stack)).toEqual({
    VariantName: 'AllTraffic',
    InitialVariantWeight: 1,
    ModelName: expect.anything(),
    ServerlessConfig: { MemorySizeInMB: 1024, MaxConcurrency: 5 },
  });
  expect(containerOf(stack).Environment).toMatchObject({ SMSERVE_MAX_WORKERS: '1', SMSERVE_MEMORY_LIMIT_MB: '1024' });
  expect(Object.keys(resourcesOf(stack, 'AWS::CloudWatch::Alarm'))).toEqual([
    'EErrorsAlarm',
    'ELatencyAlarm',
    'EMemoryAlarm',
  ]);
  expect(resourcesOf(stack, 'Custom::SmserveSmokeTest')).toHaveProperty('EDeploySmokeTest');
  expect([warningsOf(stack), notesOf(stack)[0]]).toEqual([[], expect.stringContaining('memory is 1 GiB, since')]);
});

test('its memory grows with the libraries and the weights, and a second worker in the config adds none', () => {
  const gibOf = (requirements: string, weightsMib = 0, config = '') => {
    const path = folder({ ...requiring(requirements, config), 'm/1/weights.bin': 'w' });
    truncateSync(join(path, 'm/1/weights.bin'), 1 + weightsMib * 2 ** 20);
    return serverlessWith({ model: ModelSource.fromAsset(path) }).endpoint.memory.toGibibytes();
  };
  expect(gibOf('torch', 0, 'instance_group { count: 8 }')).toBe(1);
  expect([gibOf('torch', 60), gibOf('tensorflow'), gibOf('sentence-transformers')]).toEqual([2, 2, 2]);
});

test('memory and concurrency can be set, and too little memory is warned of', () => {
  const model = asset(requiring('tensorflow\ntorch'));
  const stack = serverlessWith({ model, memory: Size.gibibytes(1), maxConcurrency: 20, provisionedConcurrency: 2 });
  expect(variantOf(stack).ServerlessConfig).toEqual({
    MemorySizeInMB: 1024,
    MaxConcurrency: 20,
    ProvisionedConcurrency: 2,
  });
  expect(warningsOf(stack)).toEqual([expect.stringMatching(/need an estimated \d+ MiB.*has 1024 MiB; raise memory/)]);
});

test('what would be installed or downloaded at each cold start is warned of', () => {
  const stored = (runtime?: Runtime) =>
    serverlessWith((stack) => ({ model: ModelSource.fromBucket(bucketOf(stack), 'model.tar.gz'), runtime }));
  expect(warningsOf(stored())).toEqual([expect.stringMatching(/would be installed at load.*every cold start/)]);
  const named = stored(Runtime.bundled({ backends: ['onnx'] }));
  expect([warningsOf(named), named.endpoint.memory.toGibibytes()]).toEqual([[], 3]);
  const model = asset(pythonModel('m', 'return x', X_TO_Y, 'os.system("pip install requests")'));
  expect(warningsOf(serverlessWith({ model }))).toEqual([expect.stringMatching(/runs pip.*every cold start/)]);
});

test.each([
  ['instanceType', CPU],
  ['vpc', {}],
  ['enableNetworkIsolation', true],
  ['dataCapture', {}],
  ['asyncInference', {}],
  ['autoScaling', { maxInstances: 2 }],
  ['updateStrategy', UpdateStrategy.rolling()],
  ['startupTimeout', Duration.minutes(10)],
  ['models', {}],
])('it refuses %s by name', (prop, value) => {
  expect(() => serverlessWith({ [prop]: value })).toThrow(`Test/E: SageMaker refuses ${prop} on a serverless endpoint`);
});

test.each([
  [{ memory: Size.mebibytes(1500) }, 'memory is 1500 MiB; a serverless endpoint has 1, 2, 3, 4, 5 or 6 GiB'],
  [{ memory: Size.gibibytes(8) }, 'memory is 8192 MiB'],
  [{ maxConcurrency: 201 }, 'maxConcurrency is 201'],
  [{ provisionedConcurrency: 6 }, 'provisionedConcurrency, which maxConcurrency limits, is 6'],
  [{ model: undefined }, 'model must be given'],
])('it fails on %j', (props, message) => {
  expect(() => serverlessWith(props)).toThrow(message);
});

const fiveMegabytes = `input { name: "x" data_type: TYPE_FP32 dims: 1250000 }\n${declare('output', 'y', 'FP32')}`;

test.each([
  [
    'a model that asks for a GPU',
    { model: asset(onnxModel('m', 'double', 'instance_group { kind: KIND_GPU }')) },
    'asks for a GPU, and a serverless endpoint has none',
  ],
  [
    'uncompressed model data',
    (stack) => ({ model: ModelSource.fromBucketPrefix(bucketOf(stack), 'model/') }),
    'SageMaker refuses uncompressed model data on a serverless endpoint',
  ],
  [
    'a model whose every request is too large',
    { model: asset(pythonModel('m', 'return x', fiveMegabytes)) },
    '5000000 bytes even in binary, and a serverless endpoint allows 4194304',
  ],
  [
    'a sample that is too large',
    { smokeTest: { samples: [{ body: 'a'.repeat(5e6) }] } },
    'a sample of the smoke test is 5000000 bytes',
  ],
])('synthesis fails on %s', (_title, props, message) => {
  expect(errorOf(serverlessWith(props))).toContain(message);
});

test('what is set through the L1 constructs is refused too', () => {
  const stack = serverlessWith();
  const { cfnModel, cfnEndpointConfig } = stack.endpoint;
  cfnModel.enableNetworkIsolation = true;
  cfnEndpointConfig.productionVariants = [{ variantName: 'a' }, { variantName: 'b' }];
  expect(errorOf(stack)).toMatch(
    /refuses a second variant on a serverless.*refuses network isolation on a serverless/s,
  );
});
