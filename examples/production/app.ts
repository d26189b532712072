import { resolve } from 'node:path';
import { App, Duration, Stack, Validations } from 'aws-cdk-lib';
import { GatewayVpcEndpointAwsService, SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Schedule } from 'aws-cdk-lib/aws-events';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { EnsembleEndpoint, InstanceType, ModelSource, UpdateStrategy } from '../../lib';
import { EXAMPLE_DIRECTORY, SEVEN } from '../digits/stack';

const stack = new Stack(new App(), 'ProductionExample');
const model = ModelSource.fromAsset(resolve(EXAMPLE_DIRECTORY, 'models/pipeline'));
const topic = new Topic(stack, 'Alerts', { enforceSSL: true });
const bucket = new Bucket(stack, 'Data', { enforceSSL: true });
Validations.of(bucket).acknowledge({ id: 'AwsSolutions-S1', reason: 'an example has no bucket for access logs' });

// No route out: the image holds all that the models need, and the archive comes through the S3 gateway.
const vpc = new Vpc(stack, 'Vpc', {
  maxAzs: 2,
  subnetConfiguration: [{ name: 'Models', subnetType: SubnetType.PRIVATE_ISOLATED }],
  gatewayEndpoints: { S3: { service: GatewayVpcEndpointAwsService.S3 } },
  flowLogs: { All: {} },
});

new EnsembleEndpoint(stack, 'Live', {
  model,
  instanceType: InstanceType.of('ml.g5.xlarge'),
  vpc,
  enableNetworkIsolation: true,
  smokeTest: { samples: [SEVEN], schedule: Schedule.rate(Duration.minutes(15)) },
  monitoring: { topic, dashboard: true, perModelMetrics: true, maxLatency: Duration.millis(500) },
  autoScaling: { minInstances: 2, maxInstances: 6, concurrentRequests: 8 },
  updateStrategy: UpdateStrategy.canary(),
  dataCapture: { bucket, percent: 5 },
});

// It costs nothing while its queue is empty.
new EnsembleEndpoint(stack, 'Queued', {
  model,
  instanceType: InstanceType.of('ml.c7i.xlarge'),
  smokeTest: { samples: [SEVEN] },
  asyncInference: { bucket, errorTopic: topic },
  autoScaling: { minInstances: 0, maxInstances: 4 },
});
