import type { Duration } from 'aws-cdk-lib';

/**
 * Options for autoscaling the copies of an inference component by target tracking. Each target value is for one copy.
 * The endpoint adds and removes instances to match.
 */
export interface ComponentAutoScalingOptions {
  /** The maximum number of copies. */
  readonly maxCopies: number;

  /**
   * The minimum number of copies. At 0, requests fail for the minutes that it takes to start the first copy again.
   * @default 1
   */
  readonly minCopies?: number;

  /**
   * The target number of concurrent requests, which is measured every ten seconds.
   * @default - 5, unless `invocationsPerMinute` is given
   */
  readonly concurrentRequests?: number;

  /**
   * The target number of requests a minute.
   * @default - this metric is not tracked
   */
  readonly invocationsPerMinute?: number;

  /**
   * How long to wait after removing copies before removing more.
   * @default - 5 minutes
   */
  readonly scaleInCooldown?: Duration;

  /**
   * How long to wait after adding copies before adding more.
   * @default - 5 minutes
   */
  readonly scaleOutCooldown?: Duration;
}
