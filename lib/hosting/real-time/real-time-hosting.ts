import { Duration } from 'aws-cdk-lib';
import { PredefinedMetric, type ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import { positive } from '../../common/ranges';
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import type { EndpointResources } from '../../endpoint/resources';
import type { AlarmDefinition, Graph, Thresholds } from '../../monitoring/monitored';
import {
  errorAlarm,
  inMilliseconds,
  latencyAlarm,
  latencyGraph,
  requestGraph,
} from '../../monitoring/request-monitoring';
import type { Hosting, Invocation } from '../hosting';
import type { AutoScalingOptions } from '../instances/auto-scaling-options';
import { capacityOf } from '../instances/capacity';
import { InstanceHosting, type InstanceProps } from '../instances/instance-hosting';
import { scaleInstances, trackedGpu } from '../instances/scaling';
import { utilizationAlarms, utilizationGraphs } from '../instances/utilization';

/** This is half of the minute that SageMaker waits for a real-time response. */
const DEFAULT_MAX_LATENCY = Duration.seconds(30);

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
    return [
      errorAlarm(endpoint, thresholds.errorPercent),
      latencyAlarm(endpoint, thresholds.latency ?? DEFAULT_MAX_LATENCY),
      ...utilizationAlarms(endpoint, this.machine, thresholds),
    ];
  }

  graphs(endpoint: EndpointReference): Graph[] {
    return [
      requestGraph(endpoint, this.requestCount(endpoint)),
      latencyGraph(endpoint, inMilliseconds('SageMaker, mean', endpoint.metricOverheadLatency())),
      ...utilizationGraphs(endpoint, this.machine),
    ];
  }

  invocation(): Invocation {
    return { action: 'sagemaker:InvokeEndpoint', statements: [], variables: {} };
  }
}

function checkTargets(scaling: AutoScalingOptions): void {
  const { minInstances, invocationsPerMinute, concurrentRequests, gpuPercent, queuedRequests } = scaling;
  if (minInstances === 0)
    throw new Error(
      'autoScaling.minInstances is 0, and only an asynchronous endpoint can scale to zero; give asyncInference, or keep one instance',
    );
  if (queuedRequests !== undefined)
    throw new Error(
      'autoScaling.queuedRequests is set, but only an asynchronous endpoint has a queue; use concurrentRequests',
    );
  if ((invocationsPerMinute ?? concurrentRequests ?? gpuPercent) === undefined)
    throw new Error('autoScaling has no target; give invocationsPerMinute, concurrentRequests or gpuPercent');
}
