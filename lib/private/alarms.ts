import { Duration, Stack } from 'aws-cdk-lib';
import {
  Alarm,
  type AlarmProps,
  ComparisonOperator,
  type IMetric,
  type Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { EndpointReference } from '../endpoint-reference';
import type { InstanceType } from '../instance-type';
import type { MonitoringOptions } from '../monitoring-options';
import { percentage, secondsWithin } from './ranges';

const HOUR_SECONDS = 3600;

export interface WatchedEndpoint {
  readonly endpoint: EndpointReference;
  readonly instanceType: InstanceType;
  readonly isMultiModel: boolean;
  readonly isAsync: boolean;
  /** Whether the container takes all GPU memory, whatever it needs. */
  readonly fillsGpuMemory: boolean;
  readonly canaryFailures?: IMetric;
}

/** An alarm that a bad update would set off. A new fleet's cache is cold, and its memory has no metric of its own. */
export interface RollbackSignal {
  readonly id: string;
  readonly alarm: Alarm;
  readonly props: AlarmProps & { readonly metric: Metric };
}

export interface Alarms {
  readonly all: Alarm[];
  readonly forRollback: RollbackSignal[];
}

export function createAlarms(watched: WatchedEndpoint, options: MonitoringOptions): Alarms {
  const { endpoint, instanceType, isMultiModel, isAsync, canaryFailures } = watched;
  const alarms: Alarms = { all: [], forRollback: [] };
  const add = <M extends IMetric>(
    id: string,
    description: string,
    given: Omit<Partial<AlarmProps>, 'metric'> & { metric: M; threshold: number },
  ) => {
    const props = {
      alarmDescription: `${endpoint.node.path}: ${description}`,
      comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
      // Quick enough to go off within an update's bake time.
      evaluationPeriods: 3,
      datapointsToAlarm: 2,
      treatMissingData: TreatMissingData.NOT_BREACHING,
      ...given,
    };
    const alarm = new Alarm(endpoint, `${id}Alarm`, props);
    if (options.topic) alarm.addAlarmAction(new SnsAction(options.topic));
    alarms.all.push(alarm);
    return { id, alarm, props };
  };
  const percent = (name: keyof MonitoringOptions & `${string}Percent`, fallback: number) =>
    percentage(`monitoring.${name}`, options[name] ?? fallback);

  // A topic that has any policy, such as one that demands TLS, has lost the default one that lets CloudWatch in.
  const inAccount = { StringEquals: { 'aws:SourceAccount': Stack.of(endpoint).account } };
  options.topic?.grantPublish(new ServicePrincipal('cloudwatch.amazonaws.com').withConditions(inAccount));

  if (options.alarms ?? true) {
    if (isAsync)
      for (const name of ['ExpiredRequests', 'RequestDownloadFailures', 'ResponseUploadFailures'])
        add(name, `a queued request was lost: ${name}`, {
          metric: endpoint.metric(name, { statistic: 'Sum' }),
          threshold: 0,
          evaluationPeriods: 1,
          datapointsToAlarm: 1,
        });
    const errors = percent('maxErrorPercent', 5);
    alarms.forRollback.push(
      add('Errors', `over ${errors}% of requests fail. Run smserve diagnose`, {
        metric: endpoint.metricServerErrors({ statistic: 'Average' }),
        threshold: errors / 100,
      }),
    );
    const latency = options.maxLatency ?? (isAsync ? undefined : Duration.seconds(30));
    if (latency)
      alarms.forRollback.push(
        add('Latency', `the 99th percentile of latency is over ${latency.toHumanString()}`, {
          metric: endpoint.metricModelLatency(),
          threshold: latency.toMilliseconds() * 1000,
        }),
      );
    const memory = percent('maxMemoryPercent', isMultiModel ? 95 : 90);
    add('Memory', `an instance uses over ${memory}% of its memory`, {
      metric: endpoint.metricMemoryUtilization({ statistic: 'Maximum' }),
      threshold: memory,
    });
    const gpuMemory = percent('maxGpuMemoryPercent', 95);
    // The metric is summed over the GPUs, so it means nothing for a type whose GPUs are unknown.
    if (instanceType.gpus && (!watched.fillsGpuMemory || options.maxGpuMemoryPercent !== undefined))
      add('GpuMemory', `an instance uses over ${gpuMemory}% of its GPU memory`, {
        metric: endpoint.metricGpuMemoryUtilization({ statistic: 'Maximum' }),
        threshold: gpuMemory * instanceType.gpus,
      });
    const misses = percent('maxCacheMissPercent', 25);
    if (isMultiModel)
      add('CacheMisses', `over ${misses}% of requests wait for their model to load. Add instances, or memory`, {
        metric: endpoint.metricModelCacheHit({ period: Duration.minutes(5) }),
        comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
        threshold: (100 - misses) / 100,
        datapointsToAlarm: 3,
      });
  }

  if (canaryFailures)
    add('Canary', "the smoke test failed. The deploy function's log says why", {
      metric: canaryFailures,
      threshold: 0,
      evaluationPeriods: 1,
      datapointsToAlarm: 1,
      // It stays on until a later run passes.
      treatMissingData: TreatMissingData.IGNORE,
    });

  const idleSeconds = secondsWithin('monitoring.maxIdleTime', options.maxIdleTime, HOUR_SECONDS, 7 * 24 * HOUR_SECONDS);
  if (idleSeconds === undefined) return alarms;
  const [hours, period] = [Math.ceil(idleSeconds / HOUR_SECONDS), Duration.hours(1)];
  add('Idle', `no request for ${hours} h, and the instances are still paid for`, {
    metric: isAsync
      ? endpoint.metricModelLatency({ statistic: 'SampleCount', period })
      : endpoint.metricInvocations({ period }),
    comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
    threshold: 1,
    evaluationPeriods: hours,
    datapointsToAlarm: hours,
    treatMissingData: TreatMissingData.BREACHING,
  });
  return alarms;
}
