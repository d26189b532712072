// The alarms and graphs on the utilization of instances. SageMaker sums it over the vCPUs, and over the GPUs.
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import { type AlarmDefinition, type Graph, scaled, type Thresholds } from '../../monitoring/monitored';
import type { InstanceType } from './instance-type';

export function* utilizationAlarms(
  endpoint: EndpointReference,
  { gpus }: InstanceType,
  { memoryPercent, gpuMemoryPercent }: Thresholds,
): Generator<AlarmDefinition> {
  yield {
    id: 'Memory',
    description: `an instance uses over ${memoryPercent}% of its memory`,
    props: { metric: endpoint.metricMemoryUtilization({ statistic: 'Maximum' }), threshold: memoryPercent },
  };
  // A sum over the GPUs has no meaningful threshold for a type whose number of GPUs is unknown.
  if (!gpus || gpuMemoryPercent === undefined) return;
  yield {
    id: 'GpuMemory',
    description: `an instance uses over ${gpuMemoryPercent}% of its GPU memory`,
    props: {
      metric: endpoint.metricGpuMemoryUtilization({ statistic: 'Maximum' }),
      threshold: gpuMemoryPercent * gpus,
    },
  };
}

export function* utilizationGraphs(
  endpoint: EndpointReference,
  { vcpus = 1, gpus = 1, hasGpu }: InstanceType,
): Generator<Graph> {
  yield {
    title: 'Instance, %',
    lines: [
      scaled('CPU', endpoint.metricCpuUtilization(), vcpus),
      endpoint.metricMemoryUtilization(),
      endpoint.metricDiskUtilization(),
    ],
  };
  if (!hasGpu) return;
  yield {
    title: 'GPUs, %',
    lines: [
      scaled('Use', endpoint.metricGpuUtilization(), gpus),
      scaled('Memory', endpoint.metricGpuMemoryUtilization(), gpus),
    ],
  };
}
