// The alarms and graphs on requests, from which each way of hosting picks those that SageMaker has metrics for.
import { Duration } from 'aws-cdk-lib';
import type { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { EndpointReference } from '../endpoint/endpoint-reference';
import { type AlarmDefinition, type Graph, type ScaledMetric, scaled, type Thresholds } from './monitored';

/** This is half of the minute that SageMaker waits for a real-time response. */
const DEFAULT_MAX_LATENCY = Duration.seconds(30);

export function realTimeAlarms(endpoint: EndpointReference, thresholds: Thresholds): AlarmDefinition[] {
  return [
    errorAlarm(endpoint, thresholds.errorPercent),
    latencyAlarm(endpoint, thresholds.latency ?? DEFAULT_MAX_LATENCY),
  ];
}

export function realTimeGraphs(endpoint: EndpointReference): Graph[] {
  return [
    requestGraph(endpoint, endpoint.metricInvocations()),
    latencyGraph(endpoint, inMilliseconds('SageMaker, mean', endpoint.metricOverheadLatency())),
  ];
}

export function errorAlarm(endpoint: EndpointReference, percent: number): AlarmDefinition {
  return {
    id: 'Errors',
    description: `over ${percent}% of requests fail. Run smserve diagnose`,
    props: { metric: endpoint.metricServerErrors({ statistic: 'Average' }), threshold: percent / 100 },
    rollsBack: true,
  };
}

export function latencyAlarm(endpoint: EndpointReference, latency: Duration): AlarmDefinition {
  return {
    id: 'Latency',
    description: `the 99th percentile of latency is over ${latency.toHumanString()}`,
    props: { metric: endpoint.metricModelLatency(), threshold: latency.toMilliseconds() * 1000 },
    rollsBack: true,
  };
}

export function requestGraph(endpoint: EndpointReference, requestCount: Metric): Graph {
  return {
    title: 'Requests a minute',
    lines: [requestCount, endpoint.metricClientErrors(), endpoint.metricServerErrors()],
  };
}

export function latencyGraph(endpoint: EndpointReference, ...moreLines: ScaledMetric[]): Graph {
  return {
    title: 'Latency, ms',
    lines: [
      inMilliseconds('p50', endpoint.metricModelLatency({ statistic: 'p50' })),
      inMilliseconds('p99', endpoint.metricModelLatency()),
      ...moreLines,
    ],
  };
}

/** SageMaker reports times in microseconds, which are hard to read on a graph. */
export function inMilliseconds(label: string, metric: Metric): ScaledMetric {
  return scaled(label, metric, 1000);
}
