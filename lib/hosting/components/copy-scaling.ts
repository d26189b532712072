// The number of an inference component's copies, down to zero and back.
import { MetricAggregationType, PredefinedMetric, type ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import { known, positive, wholeWithin } from '../../common/ranges';
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import type { Capacity } from '../hosting';
import { knownOr } from '../instances/capacity';
import { trackMetrics, wakeFromZero } from '../scaling/scalable-target';
import type { ComponentAutoScalingOptions } from './component-scaling-options';

const DEFAULT_CONCURRENT_REQUESTS = 5;

export const NO_CAPACITY_METRIC = 'NoCapacityInvocationFailures';

/** SageMaker refuses to create a component with no copies, so one that scales to zero starts with one. */
export function copiesOf(copyCount: number | undefined, scaling: ComponentAutoScalingOptions | undefined): Capacity {
  wholeWithin('copyCount', copyCount, 1);
  if (!scaling) {
    const count = copyCount ?? 1;
    return { initial: count, minimum: count, maximum: count, isAutoScaled: false, scalesToZero: false };
  }
  const misplaced = ['minInstances', 'maxInstances'].find((prop) => prop in scaling);
  if (misplaced)
    throw new Error(`autoScaling.${misplaced} is for the endpoint; a component takes minCopies and maxCopies`);
  const { minCopies: minimum = 1, maxCopies: maximum } = scaling;
  wholeWithin('autoScaling.minCopies', known('autoScaling.minCopies', minimum), 0);
  const least = Math.max(minimum, 1);
  wholeWithin('autoScaling.maxCopies', maximum ?? Number.NaN, least);
  wholeWithin('copyCount', copyCount, least, knownOr(maximum, Number.POSITIVE_INFINITY));
  positive('autoScaling.concurrentRequests', scaling.concurrentRequests);
  positive('autoScaling.invocationsPerMinute', scaling.invocationsPerMinute);
  return { initial: copyCount ?? least, minimum, maximum, isAutoScaled: true, scalesToZero: minimum === 0 };
}

export function scaleCopies(
  component: EndpointReference,
  componentName: string,
  capacity: Capacity,
  options: ComponentAutoScalingOptions,
): ScalableTarget {
  const { invocationsPerMinute, concurrentRequests } = options;
  const target = trackMetrics(component, {
    scalableDimension: 'sagemaker:inference-component:DesiredCopyCount',
    resourceId: `inference-component/${componentName}`,
    capacity,
    cooldowns: options,
    metrics: [
      {
        id: 'Invocations',
        targetValue: invocationsPerMinute,
        predefinedMetric: PredefinedMetric.SAGEMAKER_INFERENCE_COMPONENT_INVOCATIONS_PER_COPY,
      },
      {
        id: 'Concurrency',
        targetValue:
          concurrentRequests ?? (invocationsPerMinute === undefined ? DEFAULT_CONCURRENT_REQUESTS : undefined),
        predefinedMetric: PredefinedMetric.SAGEMAKER_INFERENCE_COMPONENT_CONCURRENT_REQUESTS_PER_COPY_HIGH_RESOLUTION,
      },
    ],
  });
  // A request that finds no copy is refused and counts in no tracked metric.
  if (capacity.scalesToZero)
    wakeFromZero(target, {
      description: `${component.node.path}: a request found no copy, so one is being started`,
      metric: component.metric(NO_CAPACITY_METRIC, { statistic: 'Maximum' }),
      aggregation: MetricAggregationType.MAXIMUM,
      cooldown: options.scaleOutCooldown,
    });
  return target;
}
