import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { CfnParameter } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { describe, expect, test } from 'vitest';
import { describeArchive } from '../../core/archive/describe';
import { ModelFiles } from '../../core/files/model-files';
import { EnsembleEndpoint, InstanceType, ModelSource, MultiModelEndpoint, SingleModelEndpoint } from '../../dist/lib';
import { inferWorkersPerVcpu } from '../../dist/lib/model/inferred-workers';
import { folder } from '../support/files';
import { chain, onnxModel, pipeline, pythonModel, X_TO_Y } from '../support/models';
import { asset, containerOf, GPU, newStack, warningsOf } from '../support/stacks';

const model = asset(pipeline());

function environmentOf(
  props: object,
  Endpoint: typeof EnsembleEndpoint | typeof MultiModelEndpoint = EnsembleEndpoint,
) {
  const stack = newStack();
  new Endpoint(stack, 'E', { model, instanceType: GPU, ...props });
  return containerOf(stack).Environment;
}

describe('what is inferred', () => {
  test('for one model', () => {
    expect(environmentOf({ model: asset(onnxModel('digits', 'double')) }, SingleModelEndpoint)).toEqual({
      SMSERVE_DEFAULT_MODEL: 'digits',
      SMSERVE_WORKERS_PER_VCPU: '1',
    });
  });

  test('for Python that calls an ensemble', () => {
    expect(environmentOf({})).toEqual({
      SMSERVE_DEFAULT_MODEL: 'batcher',
      SMSERVE_PRELOAD_MODELS: 'embedder,double,increment',
      SMSERVE_WORKERS_PER_VCPU: '1',
    });
  });

  test('for a multi-model endpoint, where the platform decides what is loaded', () => {
    expect(environmentOf({ models: { 'a.tar.gz': model } }, MultiModelEndpoint)).toEqual({
      SMSERVE_WORKERS_PER_VCPU: '1',
    });
  });

  test('for an archive in a bucket, only the props are written', () => {
    const stack = newStack();
    const stored = ModelSource.fromBucket(new Bucket(stack, 'B'), 'model.tar.gz');
    new EnsembleEndpoint(stack, 'E', { model: stored, instanceType: GPU, defaultModel: 'unseen' });
    expect(containerOf(stack).Environment).toEqual({ SMSERVE_DEFAULT_MODEL: 'unseen', SMSERVE_WORKERS_PER_VCPU: '1' });
  });

  test('fewer workers where a copy for each vCPU would not fit in memory', () => {
    const root = folder({ ...pythonModel('big', 'return x'), 'big/1/weights.bin': '' });
    truncateSync(join(root, 'big/1/weights.bin'), 5 * 2 ** 30);
    const { models } = describeArchive(new ModelFiles(root));
    expect(inferWorkersPerVcpu(models, GPU)).toBe(0.5);
    expect(inferWorkersPerVcpu(models, InstanceType.of('ml.g6e.xlarge'))).toBe(1);
  });

  test('a list of steps too long for a variable is left to the container', () => {
    const names = Array.from({ length: 12 }, (_, index) => `${'step'.repeat(25)}${index}`);
    const files = Object.assign(chain('all', names), ...names.map((name) => onnxModel(name, 'double', X_TO_Y)));
    expect(environmentOf({ model: asset(files) })).not.toHaveProperty('SMSERVE_PRELOAD_MODELS');
  });
});

describe('what the user sets', () => {
  test('props override what is inferred', () => {
    expect(environmentOf({ defaultModel: 'embedder', workersPerVcpu: 0.5, environment: { MINE: 'x' } })).toEqual({
      MINE: 'x',
      SMSERVE_DEFAULT_MODEL: 'embedder',
      SMSERVE_PRELOAD_MODELS: 'double,increment',
      SMSERVE_WORKERS_PER_VCPU: '0.5',
    });
    expect(environmentOf({ preloadModels: ['double'] }).SMSERVE_PRELOAD_MODELS).toBe('double');
    expect(environmentOf({ preloadModels: [] }).SMSERVE_PRELOAD_MODELS).toBe(',');
  });

  test("so does environment, also by Triton's variable", () => {
    const environment = { SAGEMAKER_TRITON_DEFAULT_MODEL_NAME: 'double', SMSERVE_WORKERS_PER_VCPU: '2' };
    expect(environmentOf({ environment })).toEqual(environment);
  });

  test('a prop may repeat environment', () => {
    const environment = { SMSERVE_WORKERS_PER_VCPU: '2.0', SMSERVE_PRELOAD_MODELS: 'increment, double' };
    expect(environmentOf({ environment, workersPerVcpu: 2, preloadModels: ['double', 'increment'] })).toMatchObject({
      SMSERVE_WORKERS_PER_VCPU: '2',
    });
  });

  test("flags in Triton's variables are checked, and are no part of the value", () => {
    const environment = { SAGEMAKER_TRITON_DEFAULT_MODEL_NAME: 'double --load-model=increment' };
    expect(environmentOf({ environment, defaultModel: 'double' })).toMatchObject(environment);
    expect(() => environmentOf({ environment: { SAGEMAKER_TRITON_LOG_INFO: 'false --load-model=embeder' } })).toThrow(
      "--load-model in SAGEMAKER_TRITON_LOG_INFO names 'embeder', which is not in the archive; did you mean 'embedder'?",
    );
  });

  test('tokens pass through', () => {
    const stack = newStack();
    new SingleModelEndpoint(stack, 'E', {
      model,
      instanceType: GPU,
      defaultModel: new CfnParameter(stack, 'Name').valueAsString,
      workersPerVcpu: new CfnParameter(stack, 'Workers', { type: 'Number' }).valueAsNumber,
    });
    expect(containerOf(stack).Environment).toEqual({
      SMSERVE_DEFAULT_MODEL: { Ref: 'Name' },
      SMSERVE_WORKERS_PER_VCPU: { Ref: 'Workers' },
    });
  });

  test.each([
    [{ defaultModel: 'bacther' }, "defaultModel names 'bacther', which is not in the archive; did you mean 'batcher'?"],
    [
      { preloadModels: ['embeder'] },
      "preloadModels names 'embeder', which is not in the archive; did you mean 'embedder'?",
    ],
    [{ defaultModel: 'zzz' }, "choose from 'batcher', 'double', 'embedder', 'increment'"],
    [
      { environment: { SAGEMAKER_TRITON_DEFAULT_MODEL_NAME: 'Batcher' } },
      "environment.SAGEMAKER_TRITON_DEFAULT_MODEL_NAME names 'Batcher'",
    ],
    [
      { defaultModel: 'batcher', environment: { SMSERVE_DEFAULT_MODEL: 'double' } },
      "defaultModel is 'batcher', but environment sets SMSERVE_DEFAULT_MODEL to 'double'",
    ],
    [{ workersPerVcpu: 0 }, "workersPerVcpu is '0'; it must be a number above 0"],
    [{ environment: { SMSERVE_TIMEOUT_SECONDS: 'long' } }, "SMSERVE_TIMEOUT_SECONDS is 'long'"],
    [{ environment: { 'MY-NAME': 'x' } }, "environment has the name 'MY-NAME'"],
    [{ environment: { COUNT: 3 } }, 'environment.COUNT must be a string'],
    [{ environment: { LONG: 'é'.repeat(600) } }, "'LONG' is longer than the 1024 bytes"],
    [{ environment: { SAGEMAKER_MULTI_MODEL: 'true' } }, 'for SageMaker and the image to set'],
    [
      { environment: Object.fromEntries(Array.from({ length: 99 }, (_, index) => [`V${index}`, ''])) },
      'has 102 variables',
    ],
    [
      { model: asset({ ...onnxModel('a', 'double'), ...onnxModel('b', 'double') }) },
      "nothing calls any of 'a', 'b'; set defaultModel",
    ],
  ])('fails: %#', (props, message) => {
    expect(() => environmentOf(props)).toThrow(message);
  });
});

test('an EnsembleEndpoint whose model calls nothing warns', () => {
  const stack = newStack();
  new EnsembleEndpoint(stack, 'Fine', { model, instanceType: GPU });
  new EnsembleEndpoint(stack, 'Lone', { model: asset(onnxModel('digits', 'double')), instanceType: GPU });
  expect(warningsOf(stack)).toEqual([expect.stringContaining("the default model 'digits' calls no other model")]);
});
