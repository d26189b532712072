import { Duration } from 'aws-cdk-lib';
import { Metric, type MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { modelMetric } from './private/model-metrics';

/** An update must keep the variant's name, so this never changes. */
const VARIANT_NAME = 'AllTraffic';

const OF_INSTANCES = /Utilization(Normalized)?$|^LoadedModelCount$/;
const OF_QUEUE = /Backlog|^ApproximateAgeOfOldestRequest$/;

/** What a principal may do with an endpoint. */
export interface GrantInvokeOptions {
  /**
   * The archives of a multi-model endpoint that it may call. `*` stands for any text, as in `team-a/*`.
   * @default - all
   */
  readonly targetModels?: string[];
}

/** An endpoint, of this app or not: its name, its grants and its metrics. Metrics are by the minute. */
export abstract class EndpointReference extends Construct {
  /** The endpoint's name, for `InvokeEndpoint`. A resource that uses it waits for the endpoint. */
  public abstract readonly endpointName: string;

  /** The endpoint's ARN. */
  public abstract readonly endpointArn: string;

  /** The name of its production variant. */
  public readonly variantName: string;

  /**
   * The name with no dependency on the endpoint, which would be circular for an alarm that rolls it back.
   * @internal
   */
  protected abstract readonly _plainName: string;

  protected constructor(scope: Construct, id: string, variantName: string = VARIANT_NAME) {
    super(scope, id);
    this.variantName = variantName;
  }

  /** Lets a principal call this endpoint and no other, with or without streaming. */
  public grantInvoke(grantee: IGrantable, options: GrantInvokeOptions = {}): Grant {
    const { targetModels } = options;
    if (targetModels?.length === 0)
      throw new Error(`${this.node.path}: targetModels is empty; name one, or leave it out to allow all`);
    return Grant.addToPrincipal({
      grantee,
      actions: ['sagemaker:InvokeEndpoint'],
      resourceArns: [this.endpointArn],
      conditions: targetModels && { StringLike: { 'sagemaker:TargetModel': targetModels } },
    });
  }

  /** Lets a principal queue requests on this asynchronous endpoint. An imported one's bucket must be granted apart. */
  public grantInvokeAsync(grantee: IGrantable): Grant {
    return Grant.addToPrincipal({
      grantee,
      actions: ['sagemaker:InvokeEndpointAsync'],
      resourceArns: [this.endpointArn],
    });
  }

  /** Any of SageMaker's metrics for this endpoint, in its namespace and with its dimensions. By default its average. */
  public metric(metricName: string, options?: MetricOptions): Metric {
    const EndpointName = this._plainName;
    return new Metric({
      namespace: OF_INSTANCES.test(metricName) ? '/aws/sagemaker/Endpoints' : 'AWS/SageMaker',
      metricName,
      dimensionsMap: OF_QUEUE.test(metricName) ? { EndpointName } : { EndpointName, VariantName: this.variantName },
      period: Duration.minutes(1),
      ...options,
    }).attachTo(this);
  }

  /**
   * One model's sum, where `monitoring.perModelMetrics` is on.
   *
   * @param metricName `Requests`, `Failures`, `QueueMilliseconds` or `ComputeMilliseconds`
   * @param targetModel its archive, on a multi-model endpoint
   */
  public metricOfModel(metricName: string, model: string, targetModel?: string, options?: MetricOptions): Metric {
    return modelMetric(this._plainName, metricName, model, targetModel, options).attachTo(this);
  }

  /** The number of requests. */
  public metricInvocations(options?: MetricOptions): Metric {
    return this.metric('Invocations', { statistic: 'Sum', ...options });
  }

  /** The number of requests for each instance. */
  public metricInvocationsPerInstance(options?: MetricOptions): Metric {
    return this.metric('InvocationsPerInstance', { statistic: 'Sum', ...options });
  }

  /** The number of 4xx answers. Its average is their share, from 0 to 1. */
  public metricClientErrors(options?: MetricOptions): Metric {
    return this.metric('Invocation4XXErrors', { statistic: 'Sum', ...options });
  }

  /** The number of 5xx answers. Its average is their share, from 0 to 1. */
  public metricServerErrors(options?: MetricOptions): Metric {
    return this.metric('Invocation5XXErrors', { statistic: 'Sum', ...options });
  }

  /** The container's time for a request, in microseconds, at the 99th percentile. */
  public metricModelLatency(options?: MetricOptions): Metric {
    return this.metric('ModelLatency', { statistic: 'p99', ...options });
  }

  /** The time that SageMaker adds to a request, in microseconds. */
  public metricOverheadLatency(options?: MetricOptions): Metric {
    return this.metric('OverheadLatency', options);
  }

  /** The use of the CPUs, in percent of one: up to 100 times the vCPUs. */
  public metricCpuUtilization(options?: MetricOptions): Metric {
    return this.metric('CPUUtilization', options);
  }

  /** The use of memory, from 0 to 100. */
  public metricMemoryUtilization(options?: MetricOptions): Metric {
    return this.metric('MemoryUtilization', options);
  }

  /** The use of the disk, from 0 to 100. */
  public metricDiskUtilization(options?: MetricOptions): Metric {
    return this.metric('DiskUtilization', options);
  }

  /** The use of the GPUs, in percent of one: up to 100 times the GPUs. */
  public metricGpuUtilization(options?: MetricOptions): Metric {
    return this.metric('GPUUtilization', options);
  }

  /** The use of GPU memory, in percent of one GPU's: up to 100 times the GPUs. */
  public metricGpuMemoryUtilization(options?: MetricOptions): Metric {
    return this.metric('GPUMemoryUtilization', options);
  }

  /** On a multi-model endpoint, the share of requests whose archive was loaded, from 0 to 1. */
  public metricModelCacheHit(options?: MetricOptions): Metric {
    return this.metric('ModelCacheHit', options);
  }

  /** On a multi-model endpoint, how long a request waited for a download and a load, in microseconds. */
  public metricModelLoadingWaitTime(options?: MetricOptions): Metric {
    return this.metric('ModelLoadingWaitTime', options);
  }

  /** On a multi-model endpoint, the number of archives that an instance has loaded. */
  public metricLoadedModelCount(options?: MetricOptions): Metric {
    return this.metric('LoadedModelCount', options);
  }

  /** On an asynchronous endpoint, the number of requests in the queue for each instance. */
  public metricBacklogPerInstance(options?: MetricOptions): Metric {
    return this.metric('ApproximateBacklogSizePerInstance', options);
  }
}
