// What SageMaker refuses in combination. The L1 resources are read, so that what a user sets on them counts too.
import type { CfnEndpointConfig, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { describeFinding, type Finding, finding, isError } from '../../core/base/findings';
import type { EndpointBase } from '../endpoint-base';
import type { InstanceType } from '../instance-type';
import { report } from './report';
import type { ServedModels } from './served-models';
import type { RuntimeDefinition } from './serving-image';

/** Families with disks of their own: every GPU family, and those with a d after their number. */
const HAS_LOCAL_DISKS = /^[gp]\d|^[a-z]+\d+[a-z]*d/;

/** Checks at the end of synthesis, by when a user has set any L1 properties. */
export function validateFeatures(endpoint: EndpointBase, served: ServedModels, runtime: RuntimeDefinition): void {
  const validate = () => {
    const findings = [
      ...featureFindings(endpoint.cfnEndpointConfig, endpoint.instanceType, served),
      ...isolationFindings(endpoint.cfnModel, served, runtime),
    ];
    report(
      endpoint,
      findings.filter((found) => !isError(found)),
    );
    return findings.filter(isError).map((found) => `${found.code}: ${describeFinding(found)}`);
  };
  endpoint.node.addValidation({ validate });
}

function* featureFindings(
  config: CfnEndpointConfig,
  instanceType: InstanceType,
  { isMultiModel }: ServedModels,
): Generator<Finding> {
  const refused = (what: string, where: string, fix = 'remove it') =>
    finding('FEATURE_REFUSED', {}, `SageMaker refuses ${what} on ${where}`, fix);
  const variants = (
    Array.isArray(config.productionVariants) ? config.productionVariants : []
  ) as CfnEndpointConfig.ProductionVariantProperty[];
  const isServerless = variants.some((variant) => variant.serverlessConfig);

  if (isMultiModel) {
    const features = {
      'asynchronous inference': config.asyncInferenceConfig,
      'data capture': config.dataCaptureConfig,
      'shadow variants': config.shadowProductionVariants,
      'a second variant': variants.length > 1,
      'a serverless variant': isServerless,
    };
    const fix =
      'remove it, or put the models in one archive on a SingleModelEndpoint and pick one with the custom attribute model=NAME';
    for (const [feature, isUsed] of Object.entries(features))
      if (isUsed) yield refused(feature, 'a multi-model endpoint', fix);
  }
  if (config.asyncInferenceConfig && config.dataCaptureConfig)
    yield refused(
      'data capture',
      'an asynchronous endpoint',
      'remove it: the bucket has the requests and answers already',
    );
  if (isServerless && instanceType.hasGpu)
    yield refused('a GPU', 'a serverless variant', 'choose a CPU type, so that the image is for the CPU');
  if (!HAS_LOCAL_DISKS.test(instanceType.family)) return;
  if (config.kmsKeyId)
    yield finding(
      'FEATURE_REFUSED',
      {},
      `volumeEncryptionKey does not apply to the local disks of ${instanceType.name}, which are encrypted in hardware`,
      'leave it, or remove it',
      'info',
    );
  if (variants.some((variant) => variant.volumeSizeInGb !== undefined))
    yield refused('a volume size', `${instanceType.name}, which has local disks`, 'remove volumeSize');
}

function* isolationFindings(
  model: CfnModel,
  { archives }: ServedModels,
  { buildOptions, awsContainer }: RuntimeDefinition,
): Generator<Finding> {
  if (model.enableNetworkIsolation !== true) return;
  if (!archives && buildOptions && !buildOptions.backends) {
    yield finding(
      'INSTALL_WITHOUT_NETWORK',
      {},
      'the archives are in a bucket, so a framework or requirement of theirs would be installed at load, and network isolation prevents that',
      'name them in Runtime.bundled({ backends, requirements })',
      'warning',
    );
  }
  const models = archives?.flatMap(({ description }) => description.models) ?? [];
  const [list] = models.flatMap(({ python }) => (python?.requirements.lines.length ? python.requirements.files : []));
  if (list && awsContainer && awsContainer.kind !== 'triton')
    yield finding(
      'INSTALL_WITHOUT_NETWORK',
      { file: list },
      "AWS's container installs this as it starts, which network isolation prevents",
      'use Runtime.bundled(), which puts it in the image',
      'warning',
    );
  for (const { isInBlock, ...place } of models.flatMap(({ code }) => code?.installsPackages ?? []))
    yield finding(
      'INSTALL_WITHOUT_NETWORK',
      place,
      'this runs pip, which network isolation prevents',
      'list the packages in a requirements.txt, which goes into the image',
      isInBlock ? 'warning' : 'error',
    );
}
