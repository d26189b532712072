// Application Auto Scaling, for a variant's instances and for an inference component's copies.
import { Duration, Stack } from 'aws-cdk-lib';
import {
  AdjustmentType,
  type BasicTargetTrackingScalingPolicyProps,
  type MetricAggregationType,
  ScalableTarget,
  ServiceNamespace,
  StepScalingAction,
} from 'aws-cdk-lib/aws-applicationautoscaling';
import { Alarm, type Metric, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { ApplicationScalingAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Role } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { Capacity } from '../hosting';

const DEFAULT_COOLDOWN = Duration.minutes(5);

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

export interface Scaling {
  readonly scalableDimension: string;
  readonly resourceId: string;
  readonly capacity: Capacity;
  readonly cooldowns: { readonly scaleInCooldown?: Duration; readonly scaleOutCooldown?: Duration };
  readonly metrics: readonly TrackedMetric[];
}

/** Registers a scalable target, with a policy for each tracked metric. */
export function trackMetrics(scope: Construct, { capacity, cooldowns, metrics, ...scaled }: Scaling): ScalableTarget {
  const roleArn = Stack.of(scope).formatArn({
    service: 'iam',
    region: '',
    resource: 'role',
    resourceName: SERVICE_ROLE,
  });
  const target = new ScalableTarget(scope, 'Scaling', {
    serviceNamespace: ServiceNamespace.SAGEMAKER,
    ...scaled,
    minCapacity: capacity.minimum,
    maxCapacity: capacity.maximum,
    role: Role.fromRoleArn(scope, 'ScalingRole', roleArn, { mutable: false }),
  });
  const { scaleInCooldown = DEFAULT_COOLDOWN, scaleOutCooldown = DEFAULT_COOLDOWN } = cooldowns;
  for (const { id, targetValue, ...metric } of metrics)
    if (targetValue !== undefined)
      target.scaleToTrackMetric(id, { targetValue, scaleInCooldown, scaleOutCooldown, ...metric });
  return target;
}

export interface WakeSignal {
  readonly description: string;
  /** It is 1 or more while requests arrive and nothing is there to serve them. */
  readonly metric: Metric;
  readonly aggregation: MetricAggregationType;
  readonly cooldown?: Duration;
}

/** Adds the alarm and the step policy that start the first instance or copy, which target tracking does not do. */
export function wakeFromZero(scalingTarget: ScalableTarget, signal: WakeSignal): void {
  const action = new StepScalingAction(scalingTarget, 'Wake', {
    scalingTarget,
    adjustmentType: AdjustmentType.CHANGE_IN_CAPACITY,
    metricAggregationType: signal.aggregation,
    cooldown: signal.cooldown ?? DEFAULT_COOLDOWN,
  });
  action.addAdjustment({ adjustment: 1, lowerBound: 0 });
  new Alarm(scalingTarget, 'WakeAlarm', {
    alarmDescription: signal.description,
    metric: signal.metric,
    threshold: 1,
    evaluationPeriods: 1,
    treatMissingData: TreatMissingData.NOT_BREACHING,
  }).addAlarmAction(new ApplicationScalingAction(action));
}
