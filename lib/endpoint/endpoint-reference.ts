import { Duration, Resource } from 'aws-cdk-lib';
import { Metric, type MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { FIRST_VARIANT_NAME } from '../../core/base/platform';
import { locateVariantMetric, type MetricLocator } from './metric-location';
import { modelMetric } from './model-metrics';

/** Options for `grantInvoke`. */
export interface GrantInvokeOptions {
  /**
   * The target models of a multi-model endpoint that the grantee may invoke. `*` matches any text, as in `team-a/*`.
   * @default - all of them
   */
  readonly targetModels?: string[];
}

/** Identifies an endpoint to the constructs of aws-cdk-lib that take an `IEndpointRef`. */
export interface EndpointIdentifier {
  /** The endpoint's ARN. */
  readonly endpointArn: string;
}

// The class has no `implements IEndpoint` clause, because jsii then refuses the second parameter of `grantInvoke`.
// `ImportedEndpoint`, which jsii does not see, has the clause, so the compiler still holds this class to it.

/**
 * An endpoint that this app creates or imports, with its grants and its metrics. It can be passed wherever aws-cdk-lib
 * takes an `aws_sagemaker.IEndpoint`. Metrics have a period of one minute by default.
 */
export abstract class EndpointReference extends Resource {
  /** The endpoint's name, for `InvokeEndpoint`. A resource that uses it gets a dependency on the endpoint. */
  public abstract readonly endpointName: string;

  /** The endpoint's ARN. */
  public abstract readonly endpointArn: string;

  /** The name of its production variant. */
  public readonly variantName: string;

  /**
   * The name without a dependency on the endpoint, which would be circular for an alarm that rolls the endpoint back.
   * @internal
   */
  protected abstract readonly _plainName: string;

  /**
   * An imported endpoint is assumed to run on instances. One that this app hosts uses the locator of its hosting.
   * @internal
   */
  protected _locateMetric: MetricLocator = locateVariantMetric;

  protected constructor(scope: Construct, id: string, variantName: string = FIRST_VARIANT_NAME) {
    super(scope, id);
    this.variantName = variantName;
  }

  /** The endpoint as an `aws_sagemaker.IEndpointRef` gives it. */
  public get endpointRef(): EndpointIdentifier {
    return { endpointArn: this.endpointArn };
  }

  /** Lets a principal invoke this endpoint and no other, with or without response streaming. */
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

  /**
   * Lets a principal queue requests for asynchronous inference. For an imported endpoint, grant its bucket yourself.
   */
  public grantInvokeAsync(grantee: IGrantable): Grant {
    return Grant.addToPrincipal({
      grantee,
      actions: ['sagemaker:InvokeEndpointAsync'],
      resourceArns: [this.endpointArn],
    });
  }

  /**
   * Any of SageMaker's metrics for this endpoint, with the right namespace and dimensions. It is an average by default.
   */
  public metric(metricName: string, options?: MetricOptions): Metric {
    return new Metric({
      ...this._locateMetric(metricName, this._plainName, this.variantName),
      metricName,
      period: Duration.minutes(1),
      ...options,
    }).attachTo(this);
  }

  /**
   * A metric of one model, as a sum. It has data only if `monitoring.perModelMetrics` is on.
   *
   * @param metricName `Requests`, `Failures`, `QueueMilliseconds` or `ComputeMilliseconds`
   * @param model the model's name in its archive
   * @param targetModel the model's archive, on a multi-model endpoint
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

  /** The number of 4xx responses. Its average is the error rate, from 0 to 1. */
  public metricClientErrors(options?: MetricOptions): Metric {
    return this.metric('Invocation4XXErrors', { statistic: 'Sum', ...options });
  }

  /** The number of 5xx responses. Its average is the error rate, from 0 to 1. */
  public metricServerErrors(options?: MetricOptions): Metric {
    return this.metric('Invocation5XXErrors', { statistic: 'Sum', ...options });
  }

  /** The time that the container takes to respond, in microseconds, at the 99th percentile. */
  public metricModelLatency(options?: MetricOptions): Metric {
    return this.metric('ModelLatency', { statistic: 'p99', ...options });
  }

  /** The time that SageMaker adds to a request, in microseconds. */
  public metricOverheadLatency(options?: MetricOptions): Metric {
    return this.metric('OverheadLatency', options);
  }

  /** CPU utilization in percent, summed over the vCPUs: up to 400 on four of them. */
  public metricCpuUtilization(options?: MetricOptions): Metric {
    return this.metric('CPUUtilization', options);
  }

  /** Memory utilization in percent, from 0 to 100. */
  public metricMemoryUtilization(options?: MetricOptions): Metric {
    return this.metric('MemoryUtilization', options);
  }

  /** Disk utilization in percent, from 0 to 100. */
  public metricDiskUtilization(options?: MetricOptions): Metric {
    return this.metric('DiskUtilization', options);
  }

  /** GPU utilization in percent, summed over the GPUs: up to 400 on four of them. */
  public metricGpuUtilization(options?: MetricOptions): Metric {
    return this.metric('GPUUtilization', options);
  }

  /** GPU memory utilization in percent, summed over the GPUs: up to 400 on four of them. */
  public metricGpuMemoryUtilization(options?: MetricOptions): Metric {
    return this.metric('GPUMemoryUtilization', options);
  }

  /** On a multi-model endpoint, the share of requests whose archive was already loaded, from 0 to 1. */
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
