import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Template } from 'aws-cdk-lib/assertions';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { expect, test } from 'vitest';
import {
  EnsembleEndpoint,
  InferenceComponentEndpoint,
  ModelSource,
  MultiModelEndpoint,
  ServerlessEndpoint,
  SingleModelEndpoint,
} from '../../dist/lib';
import { EXAMPLE_MODELS } from '../support/files';
import { asset, CPU, GPU, newStack } from '../support/stacks';

// The models' bytes are fixed, so that the archives' hashes can stay in the snapshots. The logical ids and names there
// must not change, or users' resources would be replaced.
const LONE = { 'digits/1/model.onnx': readFileSync(join(EXAMPLE_MODELS, 'linear/1/model.onnx')) };
const PIPELINE = {
  ...LONE,
  'front/config.pbtxt': 'backend: "python" input { name: "x" data_type: TYPE_FP32 dims: 1 }',
  'front/1/model.py': 'class TritonPythonModel: execute = InferenceRequest(model_name="digits")',
};

test.each([
  [
    'SingleModelEndpoint',
    (stack) => new SingleModelEndpoint(stack, 'Single', { model: asset(LONE), instanceType: GPU }),
  ],
  [
    'EnsembleEndpoint',
    (stack) => new EnsembleEndpoint(stack, 'Pipeline', { model: asset(PIPELINE), instanceType: GPU }),
  ],
  [
    'MultiModelEndpoint',
    (stack) =>
      new MultiModelEndpoint(stack, 'Many', {
        models: { 'a.tar.gz': asset(LONE), 'team/b.tar.gz': asset(PIPELINE) },
        instanceType: GPU,
      }),
  ],
  [
    'SingleModelEndpoint from a bucket',
    (stack) => {
      const model = ModelSource.fromBucket(Bucket.fromBucketName(stack, 'Bucket', 'models'), 'v1/model.tar.gz');
      return new SingleModelEndpoint(stack, 'Single', {
        model,
        instanceType: CPU,
        endpointName: 'digits',
        instanceCount: 2,
      });
    },
  ],
  [
    'InferenceComponentEndpoint',
    (stack) => {
      const pool = new InferenceComponentEndpoint(stack, 'Pool', {
        instanceType: GPU,
        minInstances: 0,
        maxInstances: 4,
      });
      pool.addComponent('Embed', { model: asset(PIPELINE), autoScaling: { minCopies: 0, maxCopies: 4 } });
    },
  ],
  ['ServerlessEndpoint', (stack) => new ServerlessEndpoint(stack, 'Rare', { model: asset(LONE) })],
  [
    'addVariant',
    (stack) => {
      const autoScaling = { maxInstances: 2, concurrentRequests: 4 };
      const endpoint = new SingleModelEndpoint(stack, 'Single', { model: asset(LONE), instanceType: CPU, autoScaling });
      endpoint.addVariant('B', { model: asset(PIPELINE), weight: 0.1 });
    },
  ],
  [
    'addShadowVariant',
    (stack) => {
      const endpoint = new SingleModelEndpoint(stack, 'Single', { model: asset(LONE), instanceType: CPU });
      endpoint.addShadowVariant('Next', { model: asset(PIPELINE) });
    },
  ],
])('%s', (_title, create) => {
  const stack = newStack();
  create(stack);
  const { Resources, Outputs } = Template.fromStack(stack).toJSON();
  // The image's tag and the function's key follow their code.
  const stable = JSON.stringify({ Resources, Outputs })
    .replace(/\}:[0-9a-f]{64}/g, '}:IMAGE_HASH')
    .replace(/[0-9a-f]{64}\.zip/g, 'CODE_HASH.zip');
  expect(JSON.parse(stable)).toMatchSnapshot();
});
