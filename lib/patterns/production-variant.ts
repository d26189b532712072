import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { EndpointReference } from '../endpoint/endpoint-reference';
import type { AutoScalingOptions } from '../hosting/instances/auto-scaling-options';
import type { InstanceType } from '../hosting/instances/instance-type';
import type { ArchiveOptions, ContainerOptions, FleetOptions, HealthOptions, LoadingOptions } from './shared-options';

/**
 * Props for `addVariant` and `addShadowVariant`. Where they are left out, `instanceType`, `routingStrategy`,
 * `monitoring` and `smokeTest` are the endpoint's, though without its expected answers and its schedule.
 */
export interface VariantProps extends ArchiveOptions, ContainerOptions, LoadingOptions, HealthOptions, FleetOptions {
  /**
   * A production variant gets its weight's share of the sum of all weights, and at 0 only the requests that name it.
   * For a shadow variant, it is the share of the requests that is copied: above 0, and at most 1.
   * @default 1
   */
  readonly weight?: number;

  /**
   * The instance type.
   * @default - the endpoint's, with its `fallbackInstanceTypes` and its `volumeSize`
   */
  readonly instanceType?: InstanceType;

  /**
   * The number of instances. With `autoScaling`, the number that it starts with.
   * @default - 1, or `autoScaling.minInstances` if that is more
   */
  readonly instanceCount?: number;

  /**
   * Turns on autoscaling of this variant's instances.
   * @default - a fixed number of instances, also if the endpoint's own variant is scaled
   */
  readonly autoScaling?: AutoScalingOptions;

  /**
   * Whether `code`, `runtime`, `environment`, `workersPerVcpu` and the timeouts are the endpoint's where they are left
   * out. That suits new weights for the same model.
   * @default true
   */
  readonly inheritContainer?: boolean;
}

/** A production variant or a shadow variant that was added to an endpoint. Its metrics are its own, and its grants the endpoint's. */
export abstract class ProductionVariant extends EndpointReference {
  /** The type of its instances. */
  public abstract readonly instanceType: InstanceType;

  /** Its `AWS::SageMaker::Model`. */
  public abstract readonly cfnModel: CfnModel;

  /** Its alarms, to which you can add actions. */
  public abstract readonly alarms: Alarm[];

  /**
   * A dashboard of its own.
   * @default - undefined unless its own `monitoring` asks for one
   */
  public abstract readonly dashboard?: Dashboard;

  /**
   * The target that `autoScaling` scales, to which you can add schedules and policies.
   * @default - undefined without `autoScaling`
   */
  public abstract readonly scalableTarget?: ScalableTarget;
}
