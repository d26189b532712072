// What SageMaker refuses in combination. The L1 resources are read, so that what a user sets on them counts too.
import type { CfnEndpointConfig, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { type Finding, finding } from '../../core/findings';
import type { InstanceType } from '../instance-type';
import type { ServedModels } from './served-models';

/** Families with disks of their own: every GPU family, and those with a d after their number. */
const HAS_LOCAL_DISKS = /^[gp]\d|^[a-z]+\d+[a-z]*d/;

export function* featureFindings(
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
  if (isServerless && instanceType.hasGpu)
    yield refused('a GPU', 'a serverless variant', 'choose a CPU type, so that the image is for the CPU');
  if (!HAS_LOCAL_DISKS.test(instanceType.family)) return;
  const where = `${instanceType.name}, which has local disks`;
  if (config.kmsKeyId)
    yield refused('a KMS key for the volume', where, 'remove kmsKeyId: those disks are encrypted in hardware');
  if (variants.some((variant) => variant.volumeSizeInGb !== undefined)) yield refused('a volume size', where);
}

/** `hasBackends` says whether the user named what archives in a bucket need. */
export function* isolationFindings(
  model: CfnModel,
  { archives }: ServedModels,
  hasBackends: boolean,
): Generator<Finding> {
  if (model.enableNetworkIsolation !== true) return;
  if (!archives && !hasBackends) {
    yield finding(
      'INSTALL_WITHOUT_NETWORK',
      {},
      'the archives are in a bucket, so a framework or requirement of theirs would be installed at load, and network isolation prevents that',
      'name them in Runtime.bundled({ backends, requirements })',
      'warning',
    );
  }
  const places = archives?.flatMap(({ description }) =>
    description.models.flatMap(({ code }) => code?.installsPackages ?? []),
  );
  for (const place of places ?? [])
    yield finding(
      'INSTALL_WITHOUT_NETWORK',
      place,
      'this runs pip, which network isolation prevents',
      'list the packages in a requirements.txt, which goes into the image',
    );
}
