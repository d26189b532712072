import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { InstanceType, ModelSource, MultiModelEndpoint } from '../../lib';

// This file runs from dist/, and prepare.py writes the models beside its source.
const models = resolve(__dirname, '../../../examples/two-ensembles/models');
const isForGpu = existsSync(join(models, 'texts/minilm/1/model.plan'));

// Both archives have a step called `preprocess`, and each finds its own.
new MultiModelEndpoint(new Stack(new App(), 'TwoEnsemblesExample'), 'Pipelines', {
  models: {
    'images.tar.gz': ModelSource.fromAsset(join(models, 'images')),
    'texts.tar.gz': ModelSource.fromAsset(join(models, 'texts')),
  },
  instanceType: InstanceType.of(isForGpu ? 'ml.g5.xlarge' : 'ml.c7i.xlarge'),
});
