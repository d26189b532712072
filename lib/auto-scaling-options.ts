import type { Duration } from 'aws-cdk-lib';

/** How the number of instances follows the load. Each target is for one instance. With several, the one that needs most instances wins. */
export interface AutoScalingOptions {
  /** The most instances. */
  readonly maxInstances: number;

  /**
   * The fewest instances. Only an asynchronous endpoint may have 0.
   * @default 1
   */
  readonly minInstances?: number;

  /**
   * The target for requests in a minute.
   * @default - not a target
   */
  readonly invocationsPerMinute?: number;

  /**
   * The target for requests in flight, which is measured every ten seconds.
   * @default - not a target
   */
  readonly concurrentRequests?: number;

  /**
   * The target for the use of the GPUs, in percent of all that an instance has.
   * @default - not a target
   */
  readonly gpuPercent?: number;

  /**
   * The target for requests in an asynchronous endpoint's queue.
   * @default - 5 on an asynchronous endpoint that has no other target
   */
  readonly queuedRequests?: number;

  /**
   * How long to wait after removing instances before removing more.
   * @default - 5 minutes
   */
  readonly scaleInCooldown?: Duration;

  /**
   * How long to wait after adding instances before adding more.
   * @default - 5 minutes
   */
  readonly scaleOutCooldown?: Duration;
}
