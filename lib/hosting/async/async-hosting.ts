import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import type { EndpointResources } from '../../endpoint/resources';
import type { AlarmDefinition, Graph, Thresholds } from '../../monitoring/monitored';
import { errorAlarm, latencyAlarm, latencyGraph, requestGraph } from '../../monitoring/request-monitoring';
import type { Hosting, Invocation } from '../hosting';
import { InstanceHosting, type InstanceProps } from '../instances/instance-hosting';
import { utilizationAlarms, utilizationGraphs } from '../instances/utilization';
import type { AsyncInferenceOptions } from './async-inference-options';
import { asyncCallerStatements, asyncLocationsOf, configureAsyncInference } from './async-storage';
import { queueCapacityOf, scaleOnQueue } from './queue-scaling';

const LOST_REQUEST_METRICS = ['ExpiredRequests', 'RequestDownloadFailures', 'ResponseUploadFailures'];

/** The folder among the inputs that the deploy function may write to. */
const SMOKE_TEST_FOLDER = 'smoke-test/';

/** Asynchronous inference: SageMaker queues the requests, and passes them and their responses through a bucket. */
export class AsyncHosting extends InstanceHosting implements Hosting {
  readonly hasLargePayloads = true;
  /** AWS does not document that dimension for the metrics of an asynchronous endpoint. */
  readonly hasMetricsByConfig = false;

  constructor(
    props: InstanceProps,
    private readonly options: AsyncInferenceOptions,
  ) {
    super(props, queueCapacityOf(props.instanceCount, props.autoScaling));
    if (props.routingStrategy)
      throw new Error('routingStrategy is set, but the instances of an asynchronous endpoint share a queue; remove it');
  }

  /**
   * SageMaker allows a request an hour and 1 GB. A request that the container's own queue refuses is lost, so that
   * queue gets an eighth of the memory, which lets all request bodies together take half of it.
   */
  get defaultSettings(): Hosting['defaultSettings'] {
    const memoryMib = Math.min(...[this.machine, ...this.fallbacks].map(({ memory }) => memory?.toMebibytes() ?? 0));
    return { timeoutSeconds: '3600', maxBodyMb: '1024', maxQueueMb: String(Math.max(1024, memoryMib / 8)) };
  }

  override configure(resources: EndpointResources): void {
    super.configure(resources);
    configureAsyncInference(resources, this.options);
  }

  createScaling(resources: EndpointResources): ScalableTarget | undefined {
    const { autoScaling } = this.props;
    return autoScaling && scaleOnQueue(resources, this.capacity, autoScaling, this.machine.gpus);
  }

  /** An asynchronous endpoint has no `Invocations` metric, but it reports one latency for each request. */
  requestCount(endpoint: EndpointReference, options?: MetricOptions): Metric {
    return endpoint.metricModelLatency({ statistic: 'SampleCount', ...options });
  }

  alarms(endpoint: EndpointReference, thresholds: Thresholds): AlarmDefinition[] {
    const lostRequests = LOST_REQUEST_METRICS.map((name) => ({
      id: name,
      description: `a queued request was lost: ${name}`,
      props: {
        metric: endpoint.metric(name, { statistic: 'Sum' }),
        threshold: 0,
        evaluationPeriods: 1,
        datapointsToAlarm: 1,
      },
    }));
    return [
      ...lostRequests,
      errorAlarm(endpoint, thresholds.errorPercent),
      ...(thresholds.latency ? [latencyAlarm(endpoint, thresholds.latency)] : []),
      ...utilizationAlarms(endpoint, this.machine, thresholds),
    ];
  }

  graphs(endpoint: EndpointReference): Graph[] {
    return [
      requestGraph(endpoint, this.requestCount(endpoint, { label: 'Answered' })),
      latencyGraph(endpoint),
      ...utilizationGraphs(endpoint, this.machine),
      { title: 'Queued for each instance', lines: [endpoint.metricBacklogPerInstance()] },
    ];
  }

  invocation(endpointName: string): Invocation {
    const { bucket, inputPrefix } = asyncLocationsOf(this.options, endpointName);
    return {
      action: 'sagemaker:InvokeEndpointAsync',
      statements: asyncCallerStatements(this.options, endpointName, SMOKE_TEST_FOLDER),
      variables: { ASYNC_BUCKET: bucket.bucketName, ASYNC_PREFIX: inputPrefix + SMOKE_TEST_FOLDER },
    };
  }
}
