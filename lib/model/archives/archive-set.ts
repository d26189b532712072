import { Duration } from 'aws-cdk-lib';
import { ComparisonOperator } from 'aws-cdk-lib/aws-cloudwatch';
import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Finding } from '../../../core/base/findings';
import { quote, suggest } from '../../../core/base/text';
import type { KnownArchive } from '../../../toolchain/image/plan';
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import { refusedFeature } from '../../endpoint/refused-feature';
import { variantsOf } from '../../endpoint/resources';
import { type AlarmDefinition, type Graph, scaled, type Thresholds } from '../../monitoring/monitored';
import { inMilliseconds } from '../../monitoring/request-monitoring';
import {
  type ArchiveAsset,
  type ArchiveLocation,
  type ServedArchives,
  type SmokeTestTargets,
  s3UriOf,
} from './served-archives';
import { TIMEOUTS_WITHOUT_LOAD, type Timeouts } from './timeouts';

/** The archives of a multi-model endpoint. SageMaker loads each on its first request, and unloads idle ones. */
export class ArchiveSet implements ServedArchives {
  readonly loadsAtStart = false;
  /** SageMaker keeps archives loaded until memory runs short, so high utilization is normal. */
  readonly maxMemoryPercent = 95;
  private readonly names?: readonly string[];

  constructor(
    readonly location: ArchiveLocation,
    readonly preloadedTargets: readonly string[] = [],
    readonly assets?: readonly ArchiveAsset[],
    readonly unseen?: KnownArchive,
  ) {
    this.names = assets?.flatMap(({ targetModel }) => targetModel ?? []);
  }

  get unreferencedKeys(): string[] | undefined {
    return this.names?.map((name) => this.location.key + name);
  }

  get containerProperties(): ServedArchives['containerProperties'] {
    return { mode: 'MultiModel', modelDataUrl: s3UriOf(this.location) };
  }

  defaultTimeouts(): Timeouts {
    return TIMEOUTS_WITHOUT_LOAD;
  }

  smokeTestTargets(sampled: readonly string[], maxTargetModels: number): SmokeTestTargets {
    const { names, preloadedTargets: preloaded } = this;
    const unknown = names && [...sampled, ...preloaded].find((name) => !names.includes(name));
    if (names && unknown !== undefined) {
      const source = preloaded.includes(unknown) ? 'preloadModels' : 'a sample';
      throw new Error(
        `${source} names the target model ${quote(unknown)}, which is not in models; ${suggest(unknown, names)}`,
      );
    }
    // Preloaded archives come last, so that the others cannot push them out of memory.
    const others = [...(names?.slice(0, maxTargetModels) ?? []), ...sampled].filter(
      (name) => !preloaded.includes(name),
    );
    return { targetModels: [...new Set([...others, ...preloaded])], listsBucket: !names && maxTargetModels > 0 };
  }

  configFindings(config: CfnEndpointConfig): Finding[] {
    const variants = variantsOf(config);
    const features = {
      'asynchronous inference': config.asyncInferenceConfig,
      'data capture': config.dataCaptureConfig,
      'shadow variants': config.shadowProductionVariants,
      'a second variant': variants.length > 1,
      'a serverless variant': variants.some((variant) => variant.serverlessConfig),
    };
    const fix =
      'remove it, or put the models in one archive on a SingleModelEndpoint and pick one with the custom attribute model=NAME';
    return Object.entries(features).flatMap(([feature, isUsed]) =>
      isUsed ? refusedFeature(feature, 'a multi-model endpoint', fix) : [],
    );
  }

  alarms(endpoint: EndpointReference, { cacheMissPercent }: Thresholds): AlarmDefinition[] {
    const description = `over ${cacheMissPercent}% of requests wait for their model to load. Add instances, or memory`;
    const props = {
      metric: endpoint.metricModelCacheHit({ period: Duration.minutes(5) }),
      comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
      threshold: (100 - cacheMissPercent) / 100,
      datapointsToAlarm: 3,
    };
    return [{ id: 'CacheMisses', description, props }];
  }

  graphs(endpoint: EndpointReference): Graph[] {
    const cacheHits = scaled('Cache hits, %', endpoint.metricModelCacheHit(), 0.01);
    return [
      { title: 'Archives', lines: [endpoint.metricLoadedModelCount(), cacheHits] },
      { title: 'Wait for a load, ms', lines: [inMilliseconds('Mean', endpoint.metricModelLoadingWaitTime())] },
    ];
  }
}
