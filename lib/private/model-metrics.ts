import { Duration } from 'aws-cdk-lib';
import { Metric, type MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import { CfnMetricFilter } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { FIGURES, FIGURES_EVENT, LONE_ARCHIVE } from '../../core/base/model-metrics';
import { logGroupOf } from '../../core/base/platform';
import { quote, suggest } from '../../core/base/text';

function namespaceOf(endpointName: string): string {
  return `smserve/${endpointName}`;
}

/** A container's output reaches CloudWatch Logs even under network isolation, and these make metrics of it there. */
export function filterModelMetrics(scope: Construct, endpointName: string, logGroupMaker: Construct): void {
  for (const [metricName, field] of Object.entries(FIGURES)) {
    const dimensions = [
      { key: 'Archive', value: '$.archive' },
      { key: 'Model', value: '$.model' },
    ];
    new CfnMetricFilter(scope, `Model${metricName}`, {
      logGroupName: logGroupOf(endpointName),
      filterPattern: `{ $.event = "${FIGURES_EVENT}" }`,
      metricTransformations: [
        { metricNamespace: namespaceOf(endpointName), metricName, metricValue: `$.${field}`, dimensions },
      ],
    }).node.addDependency(logGroupMaker);
  }
}

export function modelMetric(
  endpointName: string,
  metricName: string,
  Model: string,
  Archive = LONE_ARCHIVE,
  options?: MetricOptions,
): Metric {
  if (!Object.hasOwn(FIGURES, metricName))
    throw new Error(`a model has no metric ${quote(metricName)}; ${suggest(metricName, Object.keys(FIGURES))}`);
  const dimensionsMap = { Archive, Model };
  return new Metric({
    namespace: namespaceOf(endpointName),
    metricName,
    dimensionsMap,
    statistic: 'Sum',
    period: Duration.minutes(1),
    ...options,
  });
}
