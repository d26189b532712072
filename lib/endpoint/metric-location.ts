/** Where CloudWatch keeps one of SageMaker's metrics. */
export interface MetricLocation {
  readonly namespace: string;
  readonly dimensionsMap: Record<string, string>;
}

/** Finds a metric, given the name of an endpoint or of an inference component. The result depends on the hosting. */
export type MetricLocator = (metricName: string, name: string, variantName: string) => MetricLocation;

const INSTANCE_METRIC = /Utilization(Normalized)?$|^LoadedModelCount$/;
const QUEUE_METRIC = /Backlog|^ApproximateAgeOfOldestRequest$/;

/** Finds a metric of an inference component, whose name is unique in the region and so is the only dimension. */
export const locateComponentMetric: MetricLocator = (metricName, InferenceComponentName) => {
  const namespace = INSTANCE_METRIC.test(metricName) ? '/aws/sagemaker/InferenceComponents' : 'AWS/SageMaker';
  return { namespace, dimensionsMap: { InferenceComponentName } };
};

/**
 * Finds a metric of a variant on instances. The queue belongs to the whole endpoint, so its metrics name no variant.
 */
export const locateVariantMetric: MetricLocator = (metricName, EndpointName, VariantName) => {
  const namespace = INSTANCE_METRIC.test(metricName) ? '/aws/sagemaker/Endpoints' : 'AWS/SageMaker';
  return { namespace, dimensionsMap: { EndpointName, ...(!QUEUE_METRIC.test(metricName) && { VariantName }) } };
};
