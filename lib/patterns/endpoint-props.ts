import type { AutoScalingOptions } from '../hosting/instances/auto-scaling-options';
import type { InstanceType } from '../hosting/instances/instance-type';
import type { UpdateStrategy } from '../updates/update-strategy';
import type {
  ContainerOptions,
  EndpointOptions,
  FleetOptions,
  HealthOptions,
  LoadingOptions,
  SecurityOptions,
} from './shared-options';

/** The props of the endpoints whose instances each run one container. */
export interface EndpointBaseProps
  extends EndpointOptions,
    ContainerOptions,
    LoadingOptions,
    HealthOptions,
    FleetOptions,
    SecurityOptions {
  /** The instance type. It also decides between the CPU image and the CUDA image. */
  readonly instanceType: InstanceType;

  /**
   * The number of instances. With `autoScaling`, the number that it starts with.
   * @default - 1, or `autoScaling.minInstances` if that is more
   */
  readonly instanceCount?: number;

  /**
   * Turns on autoscaling of the number of instances. Updates then keep the number that it has reached.
   * @default - a fixed number of instances
   */
  readonly autoScaling?: AutoScalingOptions;

  /**
   * How traffic moves to the new instances, and back if an alarm goes off.
   * @default - all at once, as soon as they are healthy, whatever the alarms say
   */
  readonly updateStrategy?: UpdateStrategy;
}
