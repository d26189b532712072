import { type Size, Token } from 'aws-cdk-lib';
import type { Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Finding } from '../../../core/base/findings';
import { MAX_SERVERLESS_CONCURRENCY } from '../../../core/base/platform';
import { SERVERLESS_HARDWARE } from '../../../toolchain/deployment/smoke-plan';
import type { Machine } from '../../common/machine';
import { wholeWithin } from '../../common/ranges';
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import { locateVariantMetric } from '../../endpoint/metric-location';
import type { Allotment, NeedsEstimator } from '../../model/container-host';
import type { Model } from '../../model/model';
import { type AlarmDefinition, type Graph, scaled, type Thresholds } from '../../monitoring/monitored';
import { inMilliseconds, realTimeAlarms, realTimeGraphs } from '../../monitoring/request-monitoring';
import { type Capacity, type HostedProperties, type Hosting, type Invocation, REAL_TIME_INVOCATION } from '../hosting';
import { serverlessFindings } from './serverless-limits';
import { allotServerless, givenMemoryOf, serverlessMachine } from './serverless-memory';

const DEFAULT_CONCURRENCY = 5;

export interface ServerlessProps {
  readonly memory?: Size;
  readonly maxConcurrency?: number;
  readonly provisionedConcurrency?: number;
}

/** Serverless inference: SageMaker starts a container for each concurrent request, and stops those that are idle. */
export class ServerlessHosting implements Hosting {
  readonly machine: Machine;
  /** A request starts a container and waits for it, so nothing that follows from scaling to zero applies. */
  readonly capacity: Capacity = { initial: 1, minimum: 1, maximum: 1, isAutoScaled: false, scalesToZero: false };
  readonly hardwareName = SERVERLESS_HARDWARE;
  readonly locateMetric = locateVariantMetric;
  readonly isServerless = true;
  readonly hasLargePayloads = false;
  readonly hasMetricsByConfig = false;
  /** A container gets one request at a time, so a second worker would only slow its start and fill its memory. */
  readonly defaultSettings = { maxWorkers: '1' };
  private readonly givenMib?: number;
  private readonly concurrency: { readonly maxConcurrency: number; readonly provisionedConcurrency?: number };

  constructor({ memory, maxConcurrency = DEFAULT_CONCURRENCY, provisionedConcurrency }: ServerlessProps) {
    this.givenMib = givenMemoryOf(memory);
    this.machine = serverlessMachine(this.givenMib);
    wholeWithin('maxConcurrency', maxConcurrency, 1, MAX_SERVERLESS_CONCURRENCY);
    const most = Token.isUnresolved(maxConcurrency) ? MAX_SERVERLESS_CONCURRENCY : maxConcurrency;
    wholeWithin('provisionedConcurrency, which maxConcurrency limits,', provisionedConcurrency, 0, most);
    // SageMaker refuses a 0, which can only mean none.
    this.concurrency = { maxConcurrency, provisionedConcurrency: provisionedConcurrency || undefined };
  }

  allot(estimate: NeedsEstimator): Allotment {
    return allotServerless(this.givenMib, estimate);
  }

  variantProperties({ cfnModel, machine }: Model): HostedProperties {
    const memorySizeInMb = machine.memory?.toMebibytes() ?? 0;
    return { modelName: cfnModel.attrModelName, serverlessConfig: { memorySizeInMb, ...this.concurrency } };
  }

  configure(): void {}

  configFindings(config: CfnEndpointConfig, model: Model): Finding[] {
    return [...serverlessFindings(config, model)];
  }

  createScaling(): undefined {
    return undefined;
  }

  requestCount(endpoint: EndpointReference, options?: MetricOptions): Metric {
    return endpoint.metricInvocations(options);
  }

  alarms(endpoint: EndpointReference, thresholds: Thresholds): AlarmDefinition[] {
    const { memoryPercent: threshold } = thresholds;
    const memory = {
      id: 'Memory',
      description: `a container uses over ${threshold}% of its memory. Raise memory`,
      props: { metric: endpoint.metricMemoryUtilization({ statistic: 'Maximum' }), threshold },
    };
    return [...realTimeAlarms(endpoint, thresholds), memory];
  }

  graphs(endpoint: EndpointReference): Graph[] {
    const concurrency = endpoint.metric('ServerlessConcurrentExecutionsUtilization', { statistic: 'Maximum' });
    return [
      ...realTimeGraphs(endpoint),
      { title: 'Cold start, ms', lines: [inMilliseconds('Mean', endpoint.metric('ModelSetupTime'))] },
      { title: 'Use, %', lines: [endpoint.metricMemoryUtilization(), scaled('Concurrency', concurrency, 0.01)] },
    ];
  }

  invocation(): Invocation {
    return REAL_TIME_INVOCATION;
  }
}
