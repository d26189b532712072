// How the other parts of an endpoint describe their alarms and graphs, without creating any.
import type { Duration } from 'aws-cdk-lib';
import type { AlarmProps, Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { EndpointReference } from '../endpoint/endpoint-reference';

/** The thresholds of `MonitoringOptions`, validated and with their defaults applied. */
export interface Thresholds {
  readonly errorPercent: number;
  /** Undefined unless the user set it, because the default depends on the hosting. */
  readonly latency?: Duration;
  readonly memoryPercent: number;
  /** Undefined where GPU memory should have no alarm. */
  readonly gpuMemoryPercent?: number;
  readonly cacheMissPercent: number;
}

export interface AlarmDefinition {
  /** The construct id without its `Alarm` suffix. Changing it replaces deployed alarms. */
  readonly id: string;
  readonly description: string;
  readonly props: Partial<AlarmProps> & { readonly metric: Metric; readonly threshold: number };
  /**
   * Whether it rolls an update back. That suits only what a bad update causes: a new fleet always misses the cache, and
   * the memory metrics do not tell it from the old fleet.
   */
  readonly rollsBack?: boolean;
}

/** A metric that a graph shows in another unit. */
export interface ScaledMetric {
  readonly label: string;
  readonly metric: Metric;
  readonly divisor: number;
}

export interface Graph {
  readonly title: string;
  readonly lines: readonly (Metric | ScaledMetric)[];
}

/** A part of an endpoint that has something to watch, such as its hosting or its archives. */
export interface Monitored {
  alarms(endpoint: EndpointReference, thresholds: Thresholds): AlarmDefinition[];
  graphs(endpoint: EndpointReference): Graph[];
}

export function scaled(label: string, metric: Metric, divisor: number): ScaledMetric {
  return { label, metric, divisor };
}
