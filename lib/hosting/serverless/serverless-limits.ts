// What SageMaker does not allow on a serverless endpoint.
import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import { type Finding, finding, type Place } from '../../../core/base/findings';
import { gigabytes } from '../../../core/base/text';
import { MODEL_ID_VARIABLE } from '../../../core/formats/hugging-face/container';
import { networkFindings } from '../../../toolchain/preflight/assumptions';
import { refusedFeature } from '../../endpoint/refused-feature';
import { variantsOf } from '../../endpoint/resources';
import { modelsOf } from '../../model/archives/served-archives';
import type { Model } from '../../model/model';

const WHERE = 'a serverless endpoint';
const USE_INSTANCES = 'remove it, or use a SingleModelEndpoint';
const DISK_BYTES = 5 * 2 ** 30;
const FIXED_LIMIT = 'remove it: the download and the start have 3 minutes together';

/** The props of other endpoints, each with the fix. The type has none of them, but a JavaScript caller may pass one. */
const REFUSED_PROPS: Readonly<Record<string, string>> = {
  instanceType: 'set memory, or use a SingleModelEndpoint, which can also have a GPU',
  fallbackInstanceTypes: USE_INSTANCES,
  instanceCount: 'set maxConcurrency, or provisionedConcurrency',
  autoScaling: 'set maxConcurrency, or provisionedConcurrency',
  routingStrategy: USE_INSTANCES,
  workersPerVcpu: 'remove it: each container gets one request at a time, and so has one worker',
  vpc: USE_INSTANCES,
  vpcSubnets: USE_INSTANCES,
  securityGroups: USE_INSTANCES,
  enableNetworkIsolation: USE_INSTANCES,
  dataCapture: USE_INSTANCES,
  asyncInference: USE_INSTANCES,
  updateStrategy: USE_INSTANCES,
  volumeSize: USE_INSTANCES,
  volumeEncryptionKey: USE_INSTANCES,
  startupTimeout: FIXED_LIMIT,
  downloadTimeout: FIXED_LIMIT,
  models: 'give one model, or use a MultiModelEndpoint',
  bucket: 'give model: ModelSource.fromBucket(bucket, key), or use a MultiModelEndpoint',
};

export function refuseInstanceProps(props: object): void {
  const refused = Object.entries(props).flatMap(([prop, value]) =>
    Object.hasOwn(REFUSED_PROPS, prop) && value !== undefined && value !== false
      ? `SageMaker refuses ${prop} on ${WHERE}; ${REFUSED_PROPS[prop]}`
      : [],
  );
  if (refused.length > 0) throw new Error(refused.join('\n'));
}

/** It reads the L1 constructs, so that what a user sets on them is checked too. */
export function* serverlessFindings(config: CfnEndpointConfig, model: Model): Generator<Finding> {
  const { cfnModel, served } = model;
  const features = {
    'a second variant': variantsOf(config).length > 1,
    'a shadow variant': config.shadowProductionVariants,
    'asynchronous inference': config.asyncInferenceConfig,
    'data capture': config.dataCaptureConfig,
    'a VPC': cfnModel.vpcConfig ?? config.vpcConfig,
    'network isolation': cfnModel.enableNetworkIsolation === true,
  };
  for (const [feature, isUsed] of Object.entries(features))
    if (isUsed) yield refusedFeature(feature, WHERE, USE_INSTANCES);
  if (served.location?.isPrefix)
    yield refusedFeature('uncompressed model data', WHERE, 'pack it with smserve pack, and use ModelSource.fromBucket');

  const sizeBytes = served.assets?.[0]?.sizeBytes ?? 0;
  if (sizeBytes > DISK_BYTES) {
    const cause = `the archive unpacks to ${gigabytes(sizeBytes)}, and ${WHERE} has ${gigabytes(DISK_BYTES)} of disk`;
    yield finding('FEATURE_REFUSED', {}, cause, 'remove what the model does not load, or use a SingleModelEndpoint');
  }
  yield* coldStartFindings(model);
}

/** Finds what the container would install or download as it starts. */
function* coldStartFindings({ served, runtime, definition }: Model): Generator<Finding> {
  const slow = (place: Place, what: string, fix: string) =>
    finding('SLOW_COLD_START', place, `${what}, which ${WHERE} repeats at every cold start, within 3 minutes`, fix);
  const { buildOptions, awsContainer } = runtime;
  if (served.location && !served.assets && buildOptions && !buildOptions.backends && !buildOptions.compatibleWith)
    yield slow(
      {},
      'the archive is in a bucket, so a framework or requirement of its would be installed at load',
      'name them in Runtime.bundled({ backends, requirements }), or their AWS image in compatibleWith',
    );
  const models = modelsOf(served);
  const hasModelId = MODEL_ID_VARIABLE in (definition.environment as object);
  if (hasModelId && (models.length === 0 || models.some(({ handler }) => handler?.download)))
    yield slow({}, `${MODEL_ID_VARIABLE} names a model to download`, 'give model: ModelSource.fromHuggingFace(NAME)');
  for (const model of models) {
    for (const found of networkFindings(model)) yield slow(found, found.message, found.fix);
    const [file] = model.python?.requirements.lines.length ? model.python.requirements.files : [];
    if (file && awsContainer)
      yield slow({ file }, "AWS's container installs this", 'use Runtime.bundled(), which puts it in the image');
  }
}
