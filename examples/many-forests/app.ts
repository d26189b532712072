import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { InstanceType, ModelCode, ModelSource, MultiModelEndpoint } from '../../lib';

// This file runs from dist/, and the models and the code stay where they are.
const example = resolve(__dirname, '../../../examples/many-forests');
const folder = join(example, 'models');

// Each archive holds only weights, as a training job writes them, and the one script serves them all.
new MultiModelEndpoint(new Stack(new App(), 'ManyForestsExample'), 'Prices', {
  models: Object.fromEntries(
    readdirSync(folder).map((town) => [`${town}.tar.gz`, ModelSource.fromAsset(join(folder, town))]),
  ),
  code: ModelCode.fromAsset(join(example, 'code'), { entryPoint: 'score.py' }),
  instanceType: InstanceType.of('ml.m7i.xlarge'),
  smokeTest: { samples: [{ body: '{"area": 80, "rooms": 3, "age": 20}' }] },
});
