import type { Size } from 'aws-cdk-lib';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Finding } from '../../../core/base/findings';
import { quote, quoteAll } from '../../../core/base/text';
import { wholeWithin } from '../../common/ranges';
import { variantNamed } from '../../endpoint/resources';
import { modelsOf } from '../../model/archives/served-archives';
import type { Model } from '../../model/model';
import type { HostedProperties } from '../hosting';
import { driverFindings } from './driver';
import { checkFallbackTypes, fallbackFindings } from './fallback-types';
import type { InstanceType } from './instance-type';
import { RoutingStrategy } from './routing-strategy';
import { volumeFindings } from './volume';

export interface FleetProps {
  readonly instanceType: InstanceType;
  readonly fallbackInstanceTypes?: InstanceType[];
  readonly routingStrategy?: RoutingStrategy;
  readonly volumeEncryptionKey?: IKey;
  readonly volumeSize?: Size;
}

/** The instances of one variant, whether each runs one container or the copies of inference components. */
export class Fleet {
  readonly fallbacks: readonly InstanceType[];
  /** Every type that an instance may have, in the order in which SageMaker tries them. */
  readonly types: readonly [InstanceType, ...InstanceType[]];

  constructor(private readonly props: FleetProps) {
    const { instanceType, fallbackInstanceTypes = [], routingStrategy } = props;
    checkFallbackTypes(instanceType, fallbackInstanceTypes);
    const strategies = Object.values(RoutingStrategy);
    if (routingStrategy !== undefined && !strategies.includes(routingStrategy))
      throw new Error(`routingStrategy is ${quote(String(routingStrategy))}; use one of ${quoteAll(strategies)}`);
    this.fallbacks = fallbackInstanceTypes;
    this.types = [instanceType, ...fallbackInstanceTypes];
  }

  get name(): string {
    return this.types.join(', ');
  }

  properties(initialInstanceCount: number, inferenceAmiVersion: string | undefined): HostedProperties {
    const { instanceType, routingStrategy, volumeSize } = this.props;
    return {
      ...(this.fallbacks.length > 0 ? { instanceTypes: this.types.map(String) } : { instanceType: instanceType.name }),
      initialInstanceCount,
      inferenceAmiVersion,
      volumeSizeInGb: wholeWithin('volumeSize in GiB', volumeSize?.toGibibytes(), 1, 512),
      routingConfig: routingStrategy && { routingStrategy },
    };
  }

  volumeFindings(config: CfnEndpointConfig, variantName: string): Finding[] {
    return this.types.flatMap((type) => [...volumeFindings(config, variantNamed(config, variantName), type)]);
  }

  /** Holds a model's image against the driver of every type, and its files against the fallback types. */
  modelFindings(config: CfnEndpointConfig, variantName: string, { image, served, machine }: Model): Finding[] {
    if (!machine.hasGpu) return [];
    const ami = variantNamed(config, variantName)?.inferenceAmiVersion;
    return [
      ...this.types.flatMap((type) => driverFindings(type, ami, image.cudaMajor)),
      ...fallbackFindings(this.props.instanceType, this.fallbacks, modelsOf(served)),
    ];
  }
}
