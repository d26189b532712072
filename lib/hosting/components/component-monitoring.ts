import type { EndpointReference } from '../../endpoint/endpoint-reference';
import type { AlarmDefinition, Graph, Monitored, Thresholds } from '../../monitoring/monitored';
import { realTimeAlarms, realTimeGraphs } from '../../monitoring/request-monitoring';
import type { ComponentShare } from './component-share';
import { NO_CAPACITY_METRIC } from './copy-scaling';

/** The alarms and graphs of an inference component. Its utilization is in percent of what a copy reserves. */
export class ComponentMonitoring implements Monitored {
  constructor(private readonly share: ComponentShare) {}

  alarms(component: EndpointReference, thresholds: Thresholds): AlarmDefinition[] {
    const { memoryPercent, gpuMemoryPercent } = thresholds;
    const alarmOn = (id: string, metricName: string, threshold: number, what: string) => ({
      id,
      description: `a copy uses over ${threshold}% of the ${what} that it reserves`,
      props: { metric: component.metric(metricName, { statistic: 'Maximum' }), threshold },
    });
    const { coversMemory, reservation } = this.share;
    return [
      ...realTimeAlarms(component, thresholds),
      ...(coversMemory ? [alarmOn('Memory', 'MemoryUtilizationNormalized', memoryPercent, 'memory')] : []),
      ...(reservation.gpus > 0 && gpuMemoryPercent !== undefined
        ? [alarmOn('GpuMemory', 'GPUMemoryUtilizationNormalized', gpuMemoryPercent, 'GPU memory')]
        : []),
    ];
  }

  graphs(component: EndpointReference): Graph[] {
    const resources = ['CPU', 'Memory', ...(this.share.reservation.gpus > 0 ? ['GPU', 'GPUMemory'] : [])];
    return [
      ...realTimeGraphs(component),
      { title: 'Share, %', lines: resources.map((name) => component.metric(`${name}UtilizationNormalized`)) },
      { title: 'Requests that found no copy', lines: [component.metric(NO_CAPACITY_METRIC, { statistic: 'Sum' })] },
    ];
  }
}
