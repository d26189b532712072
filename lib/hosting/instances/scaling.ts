import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { CfnEndpoint } from 'aws-cdk-lib/aws-sagemaker';
import { percentage } from '../../common/ranges';
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import type { EndpointResources } from '../../endpoint/resources';
import type { Capacity } from '../hosting';
import { type TrackedMetric, trackMetrics } from '../scaling/scalable-target';
import type { AutoScalingOptions } from './auto-scaling-options';
import type { InstanceType } from './instance-type';

/** Throws for autoscaling that the instance type does not allow. */
export function checkScalable({ name, family, gpus }: InstanceType, gpuPercent?: number): void {
  if (gpuPercent !== undefined && !gpus)
    throw new Error(
      `autoScaling.gpuPercent is set, but ${name} has no GPU that this package knows of; choose another target`,
    );
  if (/^t\d/.test(family))
    throw new Error(`SageMaker does not scale the burstable ${name}; choose a type such as ml.m7i.large`);
}

/** SageMaker sums GPU utilization over an instance's GPUs, so the target is multiplied by their number. */
export function trackedGpu(endpoint: EndpointReference, options: AutoScalingOptions, gpus = 0): TrackedMetric {
  const percent = percentage('autoScaling.gpuPercent', options.gpuPercent);
  const targetValue = percent && (gpus > 1 ? percent * gpus : percent);
  return { id: 'Gpu', targetValue, customMetric: endpoint.metricGpuUtilization() };
}

/** Registers the variant's instance count with Application Auto Scaling, with a policy for each tracked metric. */
export function scaleInstances(
  { endpoint, cfnEndpoint }: EndpointResources,
  capacity: Capacity,
  options: AutoScalingOptions,
  metrics: readonly TrackedMetric[],
): ScalableTarget {
  keepCapacityThroughUpdates(cfnEndpoint, capacity);
  return trackMetrics(endpoint, {
    scalableDimension: 'sagemaker:variant:DesiredInstanceCount',
    resourceId: `endpoint/${endpoint.endpointName}/variant/${endpoint.variantName}`,
    capacity,
    cooldowns: options,
    metrics,
  });
}

/**
 * An update would otherwise reset the variant to its initial instance count. Data capture is excluded, or changes to it
 * would be ignored. So is the count of a variant that scales to zero, because an update with no instances would succeed
 * even with a broken model.
 */
function keepCapacityThroughUpdates(endpoint: CfnEndpoint, { scalesToZero }: Capacity): void {
  const excluded = ['DataCaptureConfig', ...(scalesToZero ? ['DesiredInstanceCount'] : [])];
  endpoint.retainAllVariantProperties = true;
  endpoint.excludeRetainedVariantProperties = excluded.map((variantPropertyType) => ({ variantPropertyType }));
}

/** An update that keeps the variants' capacity would keep their weights too, and so ignore those in the template. */
export function applyNewWeights(endpoint: CfnEndpoint): void {
  const { retainAllVariantProperties, excludeRetainedVariantProperties: excluded } = endpoint;
  if (!retainAllVariantProperties || JSON.stringify(excluded ?? []).includes('DesiredWeight')) return;
  const known = Array.isArray(excluded) ? excluded : [];
  endpoint.excludeRetainedVariantProperties = [...known, { variantPropertyType: 'DesiredWeight' }];
}
