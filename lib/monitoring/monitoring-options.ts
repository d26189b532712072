import type { Duration } from 'aws-cdk-lib';
import type { ITopic } from 'aws-cdk-lib/aws-sns';

/** Options for an endpoint's CloudWatch alarms, metrics and dashboard. */
export interface MonitoringOptions {
  /**
   * Whether to create the alarms on errors, latency, memory, GPU memory and cache misses.
   * @default true
   */
  readonly alarms?: boolean;

  /**
   * The maximum percentage of requests that fail with a 5xx status.
   * @default 5
   */
  readonly maxErrorPercent?: number;

  /**
   * The maximum model latency, at the 99th percentile.
   * @default - 30 seconds, which is half of SageMaker's limit; no alarm on an asynchronous endpoint
   */
  readonly maxLatency?: Duration;

  /**
   * The maximum memory utilization of an instance, in percent.
   * @default - 90, and 95 on a multi-model endpoint, which fills its memory by design
   */
  readonly maxMemoryPercent?: number;

  /**
   * The maximum GPU memory utilization of an instance, in percent of all its GPUs together.
   * @default - 95; no alarm with `Runtime.tensorflow`, which reserves all GPU memory as it starts
   */
  readonly maxGpuMemoryPercent?: number;

  /**
   * The maximum percentage of a multi-model endpoint's requests that wait for their model to load.
   * @default 25
   */
  readonly maxCacheMissPercent?: number;

  /**
   * Sets off an alarm once the endpoint has had no request for this long: whole hours, up to 7 days.
   * @default - no such alarm
   */
  readonly maxIdleTime?: Duration;

  /**
   * The SNS topic that every alarm notifies. Unless it is imported, CloudWatch is allowed to publish to it.
   * @default - the alarms have no action
   */
  readonly topic?: ITopic;

  /**
   * Whether to publish the metrics of `metricOfModel`. CloudWatch charges for four custom metrics for each model that
   * has requests.
   * @default false
   */
  readonly perModelMetrics?: boolean;

  /**
   * Whether to create a dashboard.
   * @default false
   */
  readonly dashboard?: boolean;
}
