import {
  type Alarm,
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  type IWidget,
  LogQueryWidget,
  MathExpression,
  Row,
  TextWidget,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { EndpointReference } from '../endpoint/endpoint-reference';
import type { Monitored, ScaledMetric } from './monitored';

/** What one section of a dashboard shows: an endpoint, a variant or an inference component. */
export interface Section {
  readonly endpoint: EndpointReference;
  readonly parts: readonly Monitored[];
  readonly alarms: Alarm[];
  /** It is left out where an earlier section shows the same log group. */
  readonly logGroupName?: string;
}

export function createDashboard(section: Section): Dashboard {
  return new Dashboard(section.endpoint, 'Dashboard', { widgets: rowsOf(section) });
}

/** Adds a variant or an inference component to its endpoint's dashboard, under a heading. */
export function extendDashboard(dashboard: Dashboard, section: Section): void {
  const heading = new TextWidget({ markdown: `## ${section.endpoint.node.id}`, width: 24, height: 1 });
  for (const row of [[heading], ...rowsOf(section)]) dashboard.addWidgets(...row);
}

/** The alarms' states, the graphs of each part, and the latest errors in the log. */
function rowsOf({ endpoint, parts, alarms, logGroupName }: Section): IWidget[][] {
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

  const status = alarms.length > 0 ? [[new AlarmStatusWidget({ alarms, width: 24, height: 2 })]] : [];
  return [...status, [new Row(...graphs)], ...(logGroupName ? [[errorsIn(logGroupName)]] : [])];
}

function errorsIn(logGroupName: string): IWidget {
  return new LogQueryWidget({
    title: 'Errors in the log',
    logGroupNames: [logGroupName],
    queryLines: [
      'fields @timestamp, @message',
      'filter @message like /(?i)error|fatal/',
      'sort @timestamp desc',
      'limit 50',
    ],
    width: 24,
  });
}
