import {
  type Alarm,
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  LogQueryWidget,
  MathExpression,
  Row,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { EndpointReference } from '../endpoint/endpoint-reference';
import type { Monitored, ScaledMetric } from './monitored';

/** Creates a dashboard of the alarms' states, the graphs of each part, and the latest errors in the log. */
export function createDashboard(
  endpoint: EndpointReference,
  parts: readonly Monitored[],
  alarms: Alarm[],
  logGroup: string,
): Dashboard {
  let count = 0;
  const expressionOf = ({ label, metric, divisor }: ScaledMetric) => {
    const id = `m${++count}`;
    const usingMetrics = { [id]: metric };
    return new MathExpression({ label, expression: `${id} / ${divisor}`, usingMetrics, period: metric.period });
  };
  const graphs = parts
    .flatMap((part) => part.graphs(endpoint))
    .map(({ title, lines }) => {
      const left = lines.map((line) => ('divisor' in line ? expressionOf(line) : line));
      return new GraphWidget({ title, left, width: 8, leftYAxis: { min: 0, showUnits: false } });
    });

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
