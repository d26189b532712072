import {
  type Alarm,
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  type IMetric,
  LogQueryWidget,
  MathExpression,
  Row,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { WatchedEndpoint } from './alarms';

export function createDashboard(
  { endpoint, instanceType, isMultiModel, isAsync }: WatchedEndpoint,
  alarms: Alarm[],
  logGroup: string,
): Dashboard {
  let count = 0;
  const divided = (label: string, metric: IMetric, divisor: number) => {
    const id = `m${++count}`;
    return new MathExpression({
      label,
      expression: `${id} / ${divisor}`,
      usingMetrics: { [id]: metric },
      period: metric.toMetricConfig().metricStat?.period,
    });
  };
  const graph = (title: string, ...left: IMetric[]) =>
    new GraphWidget({ title, left, width: 8, leftYAxis: { min: 0, showUnits: false } });
  const { vcpus = 1, gpus = 1, hasGpu } = instanceType;
  const graphs = [
    graph(
      'Requests a minute',
      isAsync
        ? endpoint.metricModelLatency({ statistic: 'SampleCount', label: 'Answered' })
        : endpoint.metricInvocations(),
      endpoint.metricClientErrors(),
      endpoint.metricServerErrors(),
    ),
    graph(
      'Latency, ms',
      divided('p50', endpoint.metricModelLatency({ statistic: 'p50' }), 1000),
      divided('p99', endpoint.metricModelLatency(), 1000),
      ...(isAsync ? [] : [divided('SageMaker, mean', endpoint.metricOverheadLatency(), 1000)]),
    ),
    graph(
      'Instance, %',
      divided('CPU', endpoint.metricCpuUtilization(), vcpus),
      endpoint.metricMemoryUtilization(),
      endpoint.metricDiskUtilization(),
    ),
  ];
  if (hasGpu)
    graphs.push(
      graph(
        'GPUs, %',
        divided('Use', endpoint.metricGpuUtilization(), gpus),
        divided('Memory', endpoint.metricGpuMemoryUtilization(), gpus),
      ),
    );
  if (isMultiModel)
    graphs.push(
      graph(
        'Archives',
        endpoint.metricLoadedModelCount(),
        divided('Cache hits, %', endpoint.metricModelCacheHit(), 0.01),
      ),
      graph('Wait for a load, ms', divided('Mean', endpoint.metricModelLoadingWaitTime(), 1000)),
    );
  if (isAsync) graphs.push(graph('Queued for each instance', endpoint.metricBacklogPerInstance()));

  const errors = new LogQueryWidget({
    title: 'Errors in the log',
    logGroupNames: [logGroup],
    queryLines: [
      'fields @timestamp, @message',
      'filter @message like /(?i)error|fatal/',
      'sort @timestamp desc',
      'limit 50',
    ],
    width: 24,
  });
  const status = alarms.length > 0 ? [[new AlarmStatusWidget({ alarms, width: 24, height: 2 })]] : [];
  return new Dashboard(endpoint, 'Dashboard', { widgets: [...status, [new Row(...graphs)], [errors]] });
}
