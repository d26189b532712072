import { Duration, Stack, Token } from 'aws-cdk-lib';
import {
  AdjustmentType,
  type BasicTargetTrackingScalingPolicyProps,
  MetricAggregationType,
  PredefinedMetric,
  ScalableTarget,
  ServiceNamespace,
  StepScalingAction,
} from 'aws-cdk-lib/aws-applicationautoscaling';
import { Alarm, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { ApplicationScalingAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Role } from 'aws-cdk-lib/aws-iam';
import type { AutoScalingOptions } from '../auto-scaling-options';
import type { EndpointReference } from '../endpoint-reference';
import type { InstanceType } from '../instance-type';
import { percentage, positive, wholeWithin } from './ranges';

const DEFAULT_QUEUED_REQUESTS = 5;
const SERVICE_ROLE =
  'aws-service-role/sagemaker.application-autoscaling.amazonaws.com/AWSServiceRoleForApplicationAutoScaling_SageMakerEndpoint';

export interface Capacity {
  readonly initial: number;
  readonly fewest: number;
  readonly most: number;
  /** Whether it may scale to zero. */
  readonly maySleep?: boolean;
}

/** Throws for counts and targets that contradict each other, or the kind of endpoint. */
export function capacityOf(
  instanceCount: number | undefined,
  scaling: AutoScalingOptions | undefined,
  instanceType: InstanceType,
  isAsync: boolean,
): Capacity {
  wholeWithin('instanceCount', instanceCount, 1);
  if (!scaling) return { initial: instanceCount ?? 1, fewest: instanceCount ?? 1, most: instanceCount ?? 1 };

  const {
    minInstances: fewest = 1,
    maxInstances: most,
    invocationsPerMinute,
    concurrentRequests,
    gpuPercent,
    queuedRequests,
  } = scaling;
  const known = (count: number, otherwise: number) => (Token.isUnresolved(count) ? otherwise : count);
  if (fewest === 0 && !isAsync)
    throw new Error(
      'autoScaling.minInstances is 0, and only an asynchronous endpoint can scale to zero; give asyncInference, or keep one instance',
    );
  wholeWithin('autoScaling.minInstances', fewest, 0);
  wholeWithin('autoScaling.maxInstances', most ?? Number.NaN, Math.max(known(fewest, 1), 1));
  wholeWithin('instanceCount', instanceCount, known(fewest, 1), known(most, Number.POSITIVE_INFINITY));
  if (gpuPercent !== undefined && !instanceType.gpus)
    throw new Error(
      `autoScaling.gpuPercent is set, but ${instanceType.name} has no GPU that this package knows of; choose another target`,
    );
  if (queuedRequests !== undefined && !isAsync)
    throw new Error(
      'autoScaling.queuedRequests is set, but only an asynchronous endpoint has a queue; use concurrentRequests',
    );
  if (isAsync && (invocationsPerMinute ?? concurrentRequests) !== undefined)
    throw new Error('an asynchronous endpoint scales on its queue or its GPUs; use autoScaling.queuedRequests');
  if (!isAsync && (invocationsPerMinute ?? concurrentRequests ?? gpuPercent) === undefined)
    throw new Error('autoScaling has no target; give invocationsPerMinute, concurrentRequests or gpuPercent');
  if (/^t\d/.test(instanceType.family))
    throw new Error(`SageMaker does not scale the burstable ${instanceType.name}; choose a type such as ml.m7i.large`);
  const initial = instanceCount ?? (isAsync ? Math.max(known(fewest, 1), 1) : fewest);
  return { initial, fewest, most, maySleep: isAsync && known(fewest, 0) === 0 };
}

export function createScaling(
  endpoint: EndpointReference,
  options: AutoScalingOptions,
  { fewest, most, maySleep }: Capacity,
  gpus: number,
  isAsync: boolean,
): ScalableTarget {
  const { scaleInCooldown = Duration.minutes(5), scaleOutCooldown = Duration.minutes(5) } = options;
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
    minCapacity: fewest,
    maxCapacity: most,
    role: Role.fromRoleArn(endpoint, 'ScalingRole', roleArn, { mutable: false }),
  });
  const track = (
    id: string,
    targetValue: number | undefined,
    metric: Partial<BasicTargetTrackingScalingPolicyProps>,
  ) => {
    if (targetValue !== undefined)
      target.scaleToTrackMetric(id, { targetValue, scaleInCooldown, scaleOutCooldown, ...metric });
  };

  track('Invocations', positive('autoScaling.invocationsPerMinute', options.invocationsPerMinute), {
    predefinedMetric: PredefinedMetric.SAGEMAKER_VARIANT_INVOCATIONS_PER_INSTANCE,
  });
  track('Concurrency', positive('autoScaling.concurrentRequests', options.concurrentRequests), {
    predefinedMetric: PredefinedMetric.SAGEMAKER_VARIANT_CONCURRENT_REQUESTS_PER_MODEL_HIGH_RESOLUTION,
  });
  const gpuPercent = percentage('autoScaling.gpuPercent', options.gpuPercent);
  track('Gpu', gpuPercent && (gpus > 1 ? gpuPercent * gpus : gpuPercent), {
    customMetric: endpoint.metricGpuUtilization(),
  });
  // Only the queue can bring an endpoint down to no instances.
  const needsQueue = maySleep || (isAsync && gpuPercent === undefined);
  track(
    'Queue',
    positive(
      'autoScaling.queuedRequests',
      options.queuedRequests ?? (needsQueue ? DEFAULT_QUEUED_REQUESTS : undefined),
    ),
    {
      customMetric: endpoint.metricBacklogPerInstance(),
    },
  );
  if (maySleep) wakeOnFirstRequest(endpoint, target, scaleOutCooldown);
  return target;
}

/** Tracking alone would leave a queue shorter than its target waiting for ever. */
function wakeOnFirstRequest(endpoint: EndpointReference, scalingTarget: ScalableTarget, cooldown: Duration): void {
  const action = new StepScalingAction(scalingTarget, 'Wake', {
    scalingTarget,
    adjustmentType: AdjustmentType.CHANGE_IN_CAPACITY,
    metricAggregationType: MetricAggregationType.AVERAGE,
    cooldown,
  });
  action.addAdjustment({ adjustment: 1, lowerBound: 0 });
  new Alarm(scalingTarget, 'WakeAlarm', {
    alarmDescription: `${endpoint.node.path}: a request is waiting, so an instance is being started`,
    metric: endpoint.metric('HasBacklogWithoutCapacity', { statistic: 'Maximum' }),
    threshold: 1,
    evaluationPeriods: 1,
    treatMissingData: TreatMissingData.NOT_BREACHING,
  }).addAlarmAction(new ApplicationScalingAction(action));
}
