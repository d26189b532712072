import { resolve } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { InstanceType, ModelSource, MultiModelEndpoint } from '../../lib';

// This file runs from dist/, and the model stays where it is.
const digits = ModelSource.fromAsset(resolve(__dirname, '../../../examples/many-saved-models/model'));

new MultiModelEndpoint(new Stack(new App(), 'ManySavedModelsExample'), 'Copies', {
  models: { 'digits-1.tar.gz': digits, 'digits-2.tar.gz': digits },
  instanceType: InstanceType.of('ml.c7i.xlarge'),
});
