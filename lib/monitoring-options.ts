import type { Duration } from 'aws-cdk-lib';
import type { ITopic } from 'aws-cdk-lib/aws-sns';

/** An endpoint's alarms, and its dashboard. */
export interface MonitoringOptions {
  /**
   * Whether to create the alarms on errors, latency, memory, GPU memory and cache misses.
   * @default true
   */
  readonly alarms?: boolean;

  /**
   * The share of requests that may fail with a 5xx status, in percent.
   * @default 5
   */
  readonly maxErrorPercent?: number;

  /**
   * How long the container may take to answer, at the 99th percentile.
   * @default - 30 seconds, which is half of SageMaker's limit; no alarm on an asynchronous endpoint
   */
  readonly maxLatency?: Duration;

  /**
   * The share of an instance's memory that may be in use, in percent.
   * @default - 90, and 95 on a multi-model endpoint, which fills its memory by design
   */
  readonly maxMemoryPercent?: number;

  /**
   * The share of all an instance's GPU memory that may be in use, in percent.
   * @default - 95; no alarm with `Runtime.tensorflow`, which takes it all at start
   */
  readonly maxGpuMemoryPercent?: number;

  /**
   * The share of a multi-model endpoint's requests that may have to wait for a load, in percent.
   * @default 25
   */
  readonly maxCacheMissPercent?: number;

  /**
   * Sets off an alarm once the endpoint has had no request for this long: whole hours, up to 7 days.
   * @default - no such alarm
   */
  readonly maxIdleTime?: Duration;

  /**
   * The topic that every alarm notifies. Unless it is imported, CloudWatch is allowed to publish to it.
   * @default - the alarms have no action
   */
  readonly topic?: ITopic;

  /**
   * Whether to publish the metrics of `metricOfModel`. CloudWatch charges for four for each model that has requests.
   * @default false
   */
  readonly perModelMetrics?: boolean;

  /**
   * Whether to create a dashboard.
   * @default false
   */
  readonly dashboard?: boolean;
}
