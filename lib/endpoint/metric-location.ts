/** Where CloudWatch keeps one of SageMaker's metrics. */
export interface MetricLocation {
  readonly namespace: string;
  readonly dimensionsMap: Record<string, string>;
}

/** Finds a metric of one variant. The namespace and the dimensions depend on how the variant is hosted. */
export type MetricLocator = (metricName: string, endpointName: string, variantName: string) => MetricLocation;

const INSTANCE_METRIC = /Utilization(Normalized)?$|^LoadedModelCount$/;
const QUEUE_METRIC = /Backlog|^ApproximateAgeOfOldestRequest$/;

/**
 * Finds a metric of a variant on instances. The queue belongs to the whole endpoint, so its metrics name no variant.
 */
export const locateVariantMetric: MetricLocator = (metricName, EndpointName, VariantName) => {
  const namespace = INSTANCE_METRIC.test(metricName) ? '/aws/sagemaker/Endpoints' : 'AWS/SageMaker';
  return { namespace, dimensionsMap: { EndpointName, ...(!QUEUE_METRIC.test(metricName) && { VariantName }) } };
};
