import { CfnMetricFilter } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { METRIC_FIELDS, METRICS_EVENT } from '../../core/base/model-metrics';
import { namespaceOf } from '../endpoint/model-metrics';

/**
 * Turns the container's log records into per-model metrics. Under network isolation a container cannot call CloudWatch,
 * but its output still reaches CloudWatch Logs.
 */
export function filterModelMetrics(
  scope: Construct,
  name: string,
  logGroupName: string,
  logGroupCreator: Construct,
): void {
  for (const [metricName, field] of Object.entries(METRIC_FIELDS)) {
    const dimensions = [
      { key: 'Archive', value: '$.archive' },
      { key: 'Model', value: '$.model' },
    ];
    new CfnMetricFilter(scope, `Model${metricName}`, {
      logGroupName,
      filterPattern: `{ $.event = "${METRICS_EVENT}" }`,
      metricTransformations: [
        { metricNamespace: namespaceOf(name), metricName, metricValue: `$.${field}`, dimensions },
      ],
    }).node.addDependency(logGroupCreator);
  }
}
