import { PredefinedMetric, type ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import { positive } from '../../common/ranges';
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import type { EndpointResources } from '../../endpoint/resources';
import type { AlarmDefinition, Graph, Thresholds } from '../../monitoring/monitored';
import { realTimeAlarms, realTimeGraphs } from '../../monitoring/request-monitoring';
import { type Hosting, type Invocation, REAL_TIME_INVOCATION } from '../hosting';
import type { AutoScalingOptions } from '../instances/auto-scaling-options';
import { capacityOf } from '../instances/capacity';
import { InstanceHosting, type InstanceProps } from '../instances/instance-hosting';
import { scaleInstances, trackedGpu } from '../instances/scaling';
import { utilizationAlarms, utilizationGraphs } from '../instances/utilization';

/** Real-time inference: the variant's instances respond to `InvokeEndpoint` while the caller waits. */
export class RealTimeHosting extends InstanceHosting implements Hosting {
  readonly hasLargePayloads = false;
  readonly hasMetricsByConfig = true;
  readonly defaultSettings = {};

  constructor(props: InstanceProps) {
    super(props, capacityOf(props.instanceCount, props.autoScaling));
    if (props.autoScaling) checkTargets(props.autoScaling);
  }

  createScaling(resources: EndpointResources): ScalableTarget | undefined {
    const { autoScaling } = this.props;
    if (!autoScaling) return undefined;
    return scaleInstances(resources, this.capacity, autoScaling, [
      {
        id: 'Invocations',
        targetValue: positive('autoScaling.invocationsPerMinute', autoScaling.invocationsPerMinute),
        predefinedMetric: PredefinedMetric.SAGEMAKER_VARIANT_INVOCATIONS_PER_INSTANCE,
      },
      {
        id: 'Concurrency',
        targetValue: positive('autoScaling.concurrentRequests', autoScaling.concurrentRequests),
        predefinedMetric: PredefinedMetric.SAGEMAKER_VARIANT_CONCURRENT_REQUESTS_PER_MODEL_HIGH_RESOLUTION,
      },
      trackedGpu(resources.endpoint, autoScaling, this.machine.gpus),
    ]);
  }

  requestCount(endpoint: EndpointReference, options?: MetricOptions): Metric {
    return endpoint.metricInvocations(options);
  }

  alarms(endpoint: EndpointReference, thresholds: Thresholds): AlarmDefinition[] {
    return [...realTimeAlarms(endpoint, thresholds), ...utilizationAlarms(endpoint, this.machine, thresholds)];
  }

  graphs(endpoint: EndpointReference): Graph[] {
    return [...realTimeGraphs(endpoint), ...utilizationGraphs(endpoint, this.machine)];
  }

  invocation(): Invocation {
    return REAL_TIME_INVOCATION;
  }
}

function checkTargets(scaling: AutoScalingOptions): void {
  const { minInstances, invocationsPerMinute, concurrentRequests, gpuPercent, queuedRequests } = scaling;
  if (minInstances === 0)
    throw new Error(
      'autoScaling.minInstances is 0, and a real-time endpoint can scale to zero only with inference components; use an InferenceComponentEndpoint, give asyncInference, or keep one instance',
    );
  if (queuedRequests !== undefined)
    throw new Error(
      'autoScaling.queuedRequests is set, but only an asynchronous endpoint has a queue; use concurrentRequests',
    );
  if ((invocationsPerMinute ?? concurrentRequests ?? gpuPercent) === undefined)
    throw new Error('autoScaling has no target; give invocationsPerMinute, concurrentRequests or gpuPercent');
}
