import { resolve } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { EnsembleEndpoint, InstanceType, ModelSource } from '../../lib';

const stack = new Stack(new App(), 'EmbeddingsExample');

// Nothing here names a model: `batcher` is the one that nothing calls, and its code names `embedder`.
new EnsembleEndpoint(stack, 'Embeddings', {
  // This file runs from dist/, and the models stay where they are.
  model: ModelSource.fromAsset(resolve(__dirname, '../../../examples/embeddings/models')),
  instanceType: InstanceType.of('ml.g5.xlarge'),
});
