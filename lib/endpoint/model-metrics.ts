import { Duration } from 'aws-cdk-lib';
import { Metric, type MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import { LONE_ARCHIVE, METRIC_FIELDS } from '../../core/base/model-metrics';
import { quote, suggest } from '../../core/base/text';

/** The namespace of the per-model metrics, which come from the container's log and not from SageMaker. */
export function namespaceOf(endpointName: string): string {
  return `smserve/${endpointName}`;
}

export function modelMetric(
  endpointName: string,
  metricName: string,
  Model: string,
  Archive = LONE_ARCHIVE,
  options?: MetricOptions,
): Metric {
  if (!Object.hasOwn(METRIC_FIELDS, metricName))
    throw new Error(`a model has no metric ${quote(metricName)}; ${suggest(metricName, Object.keys(METRIC_FIELDS))}`);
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
