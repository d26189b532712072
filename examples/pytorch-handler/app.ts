import { resolve } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { InstanceType, ModelSource, SingleModelEndpoint } from '../../lib';

// No variable sets the number of workers: each of the eight vCPUs gets one.
new SingleModelEndpoint(new Stack(new App(), 'PytorchHandlerExample'), 'Resnet', {
  // This file runs from dist/, and the model stays where it is.
  model: ModelSource.fromAsset(resolve(__dirname, '../../../examples/pytorch-handler/model')),
  instanceType: InstanceType.of('ml.c7i.2xlarge'),
});
