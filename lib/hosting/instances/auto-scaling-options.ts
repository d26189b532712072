import type { Duration } from 'aws-cdk-lib';

/**
 * Options for autoscaling by target tracking. Each target value is for one instance. With several targets, the one that
 * needs the most instances decides.
 */
export interface AutoScalingOptions {
  /** The maximum number of instances. */
  readonly maxInstances: number;

  /**
   * The minimum number of instances. It may be 0 only with asynchronous inference.
   * @default 1
   */
  readonly minInstances?: number;

  /**
   * The target number of requests a minute.
   * @default - this metric is not tracked
   */
  readonly invocationsPerMinute?: number;

  /**
   * The target number of concurrent requests, which is measured every ten seconds.
   * @default - this metric is not tracked
   */
  readonly concurrentRequests?: number;

  /**
   * The target GPU utilization, in percent of all an instance's GPUs together.
   * @default - this metric is not tracked
   */
  readonly gpuPercent?: number;

  /**
   * The target number of requests in an asynchronous endpoint's queue.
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
