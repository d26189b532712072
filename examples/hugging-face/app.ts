import { App, Stack } from 'aws-cdk-lib';
import { InstanceType, ModelSource, SingleModelEndpoint } from '../../lib';

// The model is fetched at synthesis and its packages go into the image, so the container needs no network at all.
new SingleModelEndpoint(new Stack(new App(), 'HuggingFaceExample'), 'Sentiment', {
  model: ModelSource.fromHuggingFace('distilbert/distilbert-base-uncased-finetuned-sst-2-english'),
  instanceType: InstanceType.of('ml.c7i.xlarge'),
  enableNetworkIsolation: true,
});
