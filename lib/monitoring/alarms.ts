import { Duration, Stack } from 'aws-cdk-lib';
import { Alarm, type AlarmProps, ComparisonOperator, type Metric, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { percentage, secondsWithin } from '../common/ranges';
import type { EndpointReference } from '../endpoint/endpoint-reference';
import type { AlarmDefinition, Monitored, Thresholds } from './monitored';
import type { MonitoringOptions } from './monitoring-options';

const HOUR_SECONDS = 3600;

/** What the alarms need to know about an endpoint. */
export interface MonitoredEndpoint {
  readonly endpoint: EndpointReference;
  readonly parts: readonly Monitored[];
  /** The default threshold of the memory alarm. */
  readonly maxMemoryPercent: number;
  /** Whether the container reserves all GPU memory whatever it needs, which would keep an alarm on for good. */
  readonly reservesGpuMemory: boolean;
  readonly canaryFailures?: Metric;
  requestCount(period: Duration): Metric;
}

/** An alarm with the props that it was made from, so that a copy can be made for one fleet. */
export interface CreatedAlarm extends Pick<AlarmDefinition, 'id' | 'rollsBack'> {
  readonly alarm: Alarm;
  readonly props: AlarmProps & { readonly metric: Metric };
}

export function createAlarms(monitored: MonitoredEndpoint, options: MonitoringOptions): CreatedAlarm[] {
  const { endpoint } = monitored;
  // A topic that has any policy, such as one that demands TLS, has lost the default one that lets CloudWatch publish.
  const inAccount = { StringEquals: { 'aws:SourceAccount': Stack.of(endpoint).account } };
  options.topic?.grantPublish(new ServicePrincipal('cloudwatch.amazonaws.com').withConditions(inAccount));

  const definitions = [
    ...healthAlarms(monitored, options),
    ...canaryAlarms(monitored),
    ...idleAlarms(monitored, options),
  ];
  return definitions.map(({ id, description, props: given, rollsBack }) => {
    const props = {
      alarmDescription: `${endpoint.node.path}: ${description}`,
      comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
      // Two bad minutes of three are few enough to set the alarm off within an update's bake time.
      evaluationPeriods: 3,
      datapointsToAlarm: 2,
      treatMissingData: TreatMissingData.NOT_BREACHING,
      ...given,
    };
    const alarm = new Alarm(endpoint, `${id}Alarm`, props);
    if (options.topic) alarm.addAlarmAction(new SnsAction(options.topic));
    return { id, rollsBack, alarm, props };
  });
}

function healthAlarms(monitored: MonitoredEndpoint, options: MonitoringOptions): AlarmDefinition[] {
  if (!(options.alarms ?? true)) return [];
  const percent = (name: keyof MonitoringOptions & `${string}Percent`, fallback: number) =>
    percentage(`monitoring.${name}`, options[name] ?? fallback);
  const watchesGpuMemory = !monitored.reservesGpuMemory || options.maxGpuMemoryPercent !== undefined;
  const thresholds: Thresholds = {
    errorPercent: percent('maxErrorPercent', 5),
    latency: options.maxLatency,
    memoryPercent: percent('maxMemoryPercent', monitored.maxMemoryPercent),
    gpuMemoryPercent: watchesGpuMemory ? percent('maxGpuMemoryPercent', 95) : undefined,
    cacheMissPercent: percent('maxCacheMissPercent', 25),
  };
  return monitored.parts.flatMap((part) => part.alarms(monitored.endpoint, thresholds));
}

function canaryAlarms({ canaryFailures }: MonitoredEndpoint): AlarmDefinition[] {
  if (!canaryFailures) return [];
  const props = {
    metric: canaryFailures,
    threshold: 0,
    evaluationPeriods: 1,
    datapointsToAlarm: 1,
    // The metric has no data between runs, and the alarm should stay on until a later run passes.
    treatMissingData: TreatMissingData.IGNORE,
  };
  return [{ id: 'Canary', description: "the smoke test failed. The deploy function's log says why", props }];
}

function idleAlarms(monitored: MonitoredEndpoint, { maxIdleTime }: MonitoringOptions): AlarmDefinition[] {
  const seconds = secondsWithin('monitoring.maxIdleTime', maxIdleTime, HOUR_SECONDS, 7 * 24 * HOUR_SECONDS);
  if (seconds === undefined) return [];
  const hours = Math.ceil(seconds / HOUR_SECONDS);
  const props = {
    metric: monitored.requestCount(Duration.hours(1)),
    comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
    threshold: 1,
    evaluationPeriods: hours,
    datapointsToAlarm: hours,
    treatMissingData: TreatMissingData.BREACHING,
  };
  return [{ id: 'Idle', description: `no request for ${hours} h, and the instances are still paid for`, props }];
}
