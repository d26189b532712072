// The EBS volume that SageMaker attaches to each instance.
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import { type Finding, finding } from '../../../core/base/findings';
import { attachPolicy, keyStatements } from '../../common/policy';
import { refusedFeature } from '../../endpoint/refused-feature';
import type { EndpointResources } from '../../endpoint/resources';
import type { InstanceType } from './instance-type';

/** Every GPU family has local disks, and so does any family with a d after its number. */
const HAS_LOCAL_DISKS = /^[gp]\d|^[a-z]+\d+[a-z]*d/;

export function encryptVolume({ endpoint, role, config }: EndpointResources, key: IKey): void {
  config.kmsKeyId = key.keyArn;
  const statements = keyStatements([key], 'CreateGrant', 'Decrypt', 'DescribeKey', 'GenerateDataKeyWithoutPlaintext');
  config.node.addDependency(attachPolicy(endpoint, 'VolumeAccess', role, statements));
}

/** Finds the volume settings that do not apply to an instance type with local disks. */
export function* volumeFindings(
  config: CfnEndpointConfig,
  variant: CfnEndpointConfig.ProductionVariantProperty | undefined,
  { name, family }: InstanceType,
): Generator<Finding> {
  if (!HAS_LOCAL_DISKS.test(family)) return;
  if (config.kmsKeyId)
    yield finding(
      'FEATURE_REFUSED',
      {},
      `volumeEncryptionKey does not apply to the local disks of ${name}, which are encrypted in hardware`,
      'leave it, or remove it',
      'info',
    );
  if (variant?.volumeSizeInGb !== undefined)
    yield refusedFeature('a volume size', `${name}, which has local disks`, 'remove volumeSize');
}
