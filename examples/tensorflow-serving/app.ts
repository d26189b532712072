import { resolve } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { InstanceType, ModelSource, SingleModelEndpoint } from '../../lib';

new SingleModelEndpoint(new Stack(new App(), 'TensorflowServingExample'), 'Reader', {
  // This file runs from dist/, and the model stays where it is.
  model: ModelSource.fromAsset(resolve(__dirname, '../../../examples/tensorflow-serving/model')),
  instanceType: InstanceType.of('ml.c7i.large'),
});
