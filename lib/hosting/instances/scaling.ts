import { Duration, Stack } from 'aws-cdk-lib';
import {
  type BasicTargetTrackingScalingPolicyProps,
  ScalableTarget,
  ServiceNamespace,
} from 'aws-cdk-lib/aws-applicationautoscaling';
import { Role } from 'aws-cdk-lib/aws-iam';
import type { CfnEndpoint } from 'aws-cdk-lib/aws-sagemaker';
import { percentage } from '../../common/ranges';
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import type { EndpointResources } from '../../endpoint/resources';
import type { Capacity } from '../hosting';
import type { AutoScalingOptions } from './auto-scaling-options';
import type { InstanceType } from './instance-type';

export const DEFAULT_COOLDOWN = Duration.minutes(5);

const SERVICE_ROLE =
  'aws-service-role/sagemaker.application-autoscaling.amazonaws.com/AWSServiceRoleForApplicationAutoScaling_SageMakerEndpoint';

/** A metric that autoscaling holds at a value. */
export interface TrackedMetric
  extends Pick<BasicTargetTrackingScalingPolicyProps, 'predefinedMetric' | 'customMetric'> {
  /** The construct id of its policy. */
  readonly id: string;
  /** Undefined if the user has set no target, in which case there is no policy. */
  readonly targetValue?: number;
}

/** Throws for autoscaling that the instance type does not allow. */
export function checkScalable({ name, family, gpus }: InstanceType, { gpuPercent }: AutoScalingOptions): void {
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
  const roleArn = Stack.of(endpoint).formatArn({
    service: 'iam',
    region: '',
    resource: 'role',
    resourceName: SERVICE_ROLE,
  });
  const target = new ScalableTarget(endpoint, 'Scaling', {
    serviceNamespace: ServiceNamespace.SAGEMAKER,
    scalableDimension: 'sagemaker:variant:DesiredInstanceCount',
    resourceId: `endpoint/${endpoint.endpointName}/variant/${endpoint.variantName}`,
    minCapacity: capacity.minimum,
    maxCapacity: capacity.maximum,
    role: Role.fromRoleArn(endpoint, 'ScalingRole', roleArn, { mutable: false }),
  });
  const { scaleInCooldown = DEFAULT_COOLDOWN, scaleOutCooldown = DEFAULT_COOLDOWN } = options;
  for (const { id, targetValue, ...metric } of metrics)
    if (targetValue !== undefined)
      target.scaleToTrackMetric(id, { targetValue, scaleInCooldown, scaleOutCooldown, ...metric });
  return target;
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
