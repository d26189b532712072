import { App, Stack } from 'aws-cdk-lib';
import { EnsembleEndpoint, InstanceType, ModelSource, Step } from '../../lib';

new EnsembleEndpoint(new Stack(new App(), 'RetrievalExample'), 'Search', {
  instanceType: InstanceType.of('ml.g5.xlarge'),
  model: ModelSource.fromPipeline([
    Step.tokenizer('minilm/tokenizer.json', { maxLength: 256 }),
    Step.model('minilm/model.onnx'),
    Step.meanPooling({ normalize: true }),
    Step.script('search.py'),
    Step.tokenizer('reranker/tokenizer.json', { inputs: { text_pair: 'passages' } }),
    Step.model('reranker/model.onnx'),
    Step.topK({ k: 3, acrossRows: true, inputs: { labels: 'passages' } }),
  ]),
});
