import { CfnMetricFilter } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { METRIC_FIELDS, METRICS_EVENT } from '../../core/base/model-metrics';
import { logGroupOf } from '../../core/base/platform';
import { namespaceOf } from '../endpoint/model-metrics';

/**
 * Turns the container's log records into per-model metrics. Under network isolation a container cannot call CloudWatch,
 * but its output still reaches CloudWatch Logs.
 */
export function filterModelMetrics(scope: Construct, endpointName: string, logGroupCreator: Construct): void {
  for (const [metricName, field] of Object.entries(METRIC_FIELDS)) {
    const dimensions = [
      { key: 'Archive', value: '$.archive' },
      { key: 'Model', value: '$.model' },
    ];
    new CfnMetricFilter(scope, `Model${metricName}`, {
      logGroupName: logGroupOf(endpointName),
      filterPattern: `{ $.event = "${METRICS_EVENT}" }`,
      metricTransformations: [
        { metricNamespace: namespaceOf(endpointName), metricName, metricValue: `$.${field}`, dimensions },
      ],
    }).node.addDependency(logGroupCreator);
  }
}
