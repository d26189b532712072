import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Finding } from '../../../core/base/findings';
import { report } from '../../common/report';
import { locateVariantMetric } from '../../endpoint/metric-location';
import { refusedFeature } from '../../endpoint/refused-feature';
import { type EndpointResources, variantNamed } from '../../endpoint/resources';
import type { Model } from '../../model/model';
import type { Capacity, HostedProperties } from '../hosting';
import type { AutoScalingOptions } from './auto-scaling-options';
import { Fleet, type FleetProps } from './fleet';
import { idleCostFindings } from './idle-cost';
import type { InstanceType } from './instance-type';
import { checkScalable } from './scaling';
import { encryptVolume } from './volume';

export interface InstanceProps extends FleetProps {
  readonly instanceCount?: number;
  readonly autoScaling?: AutoScalingOptions;
}

/** The part of `Hosting` that is the same wherever a variant has instances of its own, each with one container. */
export abstract class InstanceHosting {
  readonly machine: InstanceType;
  readonly fallbacks: readonly InstanceType[];
  readonly hardwareName: string;
  readonly locateMetric = locateVariantMetric;
  private readonly fleet: Fleet;

  protected constructor(
    protected readonly props: InstanceProps,
    readonly capacity: Capacity,
  ) {
    this.fleet = new Fleet(props);
    this.machine = props.instanceType;
    this.fallbacks = this.fleet.fallbacks;
    this.hardwareName = this.fleet.name;
    const { autoScaling } = props;
    if (autoScaling) for (const type of this.fleet.types) checkScalable(type, autoScaling.gpuPercent);
  }

  variantProperties({ cfnModel, image, timeouts }: Model): HostedProperties {
    return {
      modelName: cfnModel.attrModelName,
      ...this.fleet.properties(this.capacity.initial, image.inferenceAmiVersion),
      ...timeouts,
    };
  }

  configure(resources: EndpointResources): void {
    const howToStop =
      'An InferenceComponentEndpoint with minInstances: 0 scales to zero, and so does asyncInference with autoScaling: { minInstances: 0 }';
    report(resources.endpoint, idleCostFindings(this.machine, this.capacity, howToStop));
    if (this.props.volumeEncryptionKey) encryptVolume(resources, this.props.volumeEncryptionKey);
  }

  configFindings(config: CfnEndpointConfig, model: Model, variantName: string): Finding[] {
    // A user can make the variant serverless through the L1 construct, and the image is still chosen by the type.
    const isServerlessOnGpu = this.machine.hasGpu && variantNamed(config, variantName)?.serverlessConfig;
    const fix = 'use a ServerlessEndpoint, whose image is for the CPU';
    return [
      ...(isServerlessOnGpu ? [refusedFeature('a GPU', 'a serverless variant', fix)] : []),
      ...this.fleet.volumeFindings(config, variantName),
      ...this.fleet.modelFindings(config, variantName, model),
    ];
  }
}
