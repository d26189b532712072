// Creates the alarms, the per-model metrics and the dashboard of an endpoint, a variant or an inference component.
import type { Duration } from 'aws-cdk-lib';
import type { Dashboard, Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { DeployFunction } from '../deploy/deploy-function';
import type { EndpointReference } from '../endpoint/endpoint-reference';
import type { Model } from '../model/model';
import { type CreatedAlarm, createAlarms } from '../monitoring/alarms';
import { createDashboard, extendDashboard } from '../monitoring/dashboard';
import { filterModelMetrics } from '../monitoring/metric-filters';
import type { Monitored } from '../monitoring/monitored';
import type { MonitoringOptions } from '../monitoring/monitoring-options';

const MAX_MEMORY_PERCENT = 90;

export interface Watched {
  /** The construct whose metrics are watched, which is also the scope of the alarms. */
  readonly endpoint: EndpointReference;
  readonly hosting: Monitored;
  /** An endpoint with inference components has none of its own. */
  readonly model?: Model;
  readonly deploy?: DeployFunction;
  /** The log group with the name that its per-model metrics get. An added variant shares its endpoint's. */
  readonly logs?: { readonly groupName: string; readonly metricsName: string };
  /** The dashboard of the endpoint that this is a variant or a component of. */
  readonly parentDashboard?: Dashboard;
  requestCount?(period: Duration): Metric;
}

export interface Monitoring {
  readonly alarms: readonly CreatedAlarm[];
  readonly dashboard?: Dashboard;
}

export function monitor(watched: Watched, options: MonitoringOptions = {}): Monitoring {
  const { endpoint, hosting, model, deploy, logs, parentDashboard } = watched;
  if (options.perModelMetrics && model && logs) {
    if (!deploy?.preparation || model.runtime.awsContainer || model.runtime.hasOtherServer)
      throw new Error(
        "monitoring.perModelMetrics needs this package's runtime, and the deploy function, which makes the log group",
      );
    filterModelMetrics(endpoint, logs.metricsName, logs.groupName, deploy.preparation);
  }
  const parts = model ? [hosting, model.served] : [hosting];
  const monitored = {
    endpoint,
    parts,
    maxMemoryPercent: model?.served.maxMemoryPercent ?? MAX_MEMORY_PERCENT,
    reservesGpuMemory: model?.runtime.awsContainer?.kind === 'tensorflow',
    canaryFailures: deploy?.canaryFailures,
    requestCount: watched.requestCount ?? ((period: Duration) => endpoint.metricInvocations({ period })),
  };
  const alarms = createAlarms(monitored, options);
  const section = { endpoint, parts, alarms: alarms.map(({ alarm }) => alarm), logGroupName: logs?.groupName };
  if (parentDashboard) extendDashboard(parentDashboard, section);
  return { alarms, dashboard: options.dashboard ? createDashboard(section) : undefined };
}

/** A variant or a component is watched as its endpoint is, and has a section of that one's dashboard. */
export function inheritMonitoring(endpoint?: MonitoringOptions, own?: MonitoringOptions): MonitoringOptions {
  const given = Object.entries(own ?? {}).filter(([, value]) => value !== undefined);
  return { ...endpoint, dashboard: false, ...Object.fromEntries(given) };
}
