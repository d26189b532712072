// Autoscaling on the queue of an asynchronous endpoint, down to zero instances and back.
import { MetricAggregationType, type ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import { positive } from '../../common/ranges';
import type { EndpointResources } from '../../endpoint/resources';
import type { Capacity } from '../hosting';
import type { AutoScalingOptions } from '../instances/auto-scaling-options';
import { capacityOf, knownOr } from '../instances/capacity';
import { scaleInstances, trackedGpu } from '../instances/scaling';
import { wakeFromZero } from '../scaling/scalable-target';

const DEFAULT_QUEUED_REQUESTS = 5;

/** The minimum may be zero here, though SageMaker still needs an instance to start with. A token may turn out zero. */
export function queueCapacityOf(instanceCount: number | undefined, scaling: AutoScalingOptions | undefined): Capacity {
  const capacity = capacityOf(instanceCount, scaling);
  if (!scaling) return capacity;
  if ((scaling.invocationsPerMinute ?? scaling.concurrentRequests) !== undefined)
    throw new Error('an asynchronous endpoint scales on its queue or its GPUs; use autoScaling.queuedRequests');
  const { minimum } = capacity;
  const initial = instanceCount ?? Math.max(knownOr(minimum, 1), 1);
  return { ...capacity, initial, scalesToZero: knownOr(minimum, 0) === 0 };
}

export function scaleOnQueue(
  resources: EndpointResources,
  capacity: Capacity,
  options: AutoScalingOptions,
  gpus?: number,
): ScalableTarget {
  const { endpoint } = resources;
  // Only a policy on the queue can remove the last instance, so scaling to zero needs one even beside a GPU target.
  const needsQueue = capacity.scalesToZero || options.gpuPercent === undefined;
  const queued = options.queuedRequests ?? (needsQueue ? DEFAULT_QUEUED_REQUESTS : undefined);
  const target = scaleInstances(resources, capacity, options, [
    trackedGpu(endpoint, options, gpus),
    {
      id: 'Queue',
      targetValue: positive('autoScaling.queuedRequests', queued),
      customMetric: endpoint.metricBacklogPerInstance(),
    },
  ]);
  // With no instances, target tracking alone would leave a queue that is shorter than its target waiting forever.
  if (capacity.scalesToZero)
    wakeFromZero(target, {
      description: `${endpoint.node.path}: a request is waiting, so an instance is being started`,
      metric: endpoint.metric('HasBacklogWithoutCapacity', { statistic: 'Maximum' }),
      aggregation: MetricAggregationType.AVERAGE,
      cooldown: options.scaleOutCooldown,
    });
  return target;
}
