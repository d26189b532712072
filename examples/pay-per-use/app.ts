import { resolve } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import {
  InferenceComponentEndpoint,
  InstanceType,
  ModelSource,
  RoutingStrategy,
  ServerlessEndpoint,
  SingleModelEndpoint,
} from '../../lib';
import { EXAMPLE_DIRECTORY, SEVEN } from '../digits/stack';

const stack = new Stack(new App(), 'PayPerUseExample');
const pipeline = ModelSource.fromAsset(resolve(EXAMPLE_DIRECTORY, 'models/pipeline'));
const neural = ModelSource.fromAsset(resolve(EXAMPLE_DIRECTORY, 'models/pipeline/classifier'));
const linear = ModelSource.fromAsset(resolve(EXAMPLE_DIRECTORY, 'models/linear'));

// Two components share GPU instances, and the last instance stops when both are idle.
const pool = new InferenceComponentEndpoint(stack, 'Pool', {
  instanceType: InstanceType.of('ml.g5.xlarge'),
  fallbackInstanceTypes: [InstanceType.of('ml.g6.xlarge')],
  minInstances: 0,
  maxInstances: 3,
});
pool.addComponent('Digits', {
  model: pipeline,
  smokeTest: { samples: [SEVEN] },
  autoScaling: { minCopies: 0, maxCopies: 2 },
});
pool.addComponent('Linear', { model: linear, gpus: 0, autoScaling: { minCopies: 0, maxCopies: 2 } });

// It is billed only while a request runs.
new ServerlessEndpoint(stack, 'Rare', { model: pipeline, smokeTest: { samples: [SEVEN] } });

// A fifth of the requests go to the new model.
const instanceType = InstanceType.of('ml.c7i.large');
const split = new SingleModelEndpoint(stack, 'Split', {
  model: linear,
  instanceType,
  routingStrategy: RoutingStrategy.LEAST_OUTSTANDING_REQUESTS,
  autoScaling: { maxInstances: 3, concurrentRequests: 8 },
});
split.addVariant('Neural', { model: neural, weight: 0.25 });

// The new model gets a copy of every request, and no caller sees its responses.
const shadowed = new SingleModelEndpoint(stack, 'Shadowed', { model: linear, instanceType });
shadowed.addShadowVariant('Neural', { model: neural });
