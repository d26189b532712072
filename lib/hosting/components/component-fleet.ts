import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import { type Finding, finding } from '../../../core/base/findings';
import { DEFAULT_VERSIONS } from '../../../core/python/frameworks';
import { majorOf } from '../../../core/python/versions';
import type { ComponentRoom } from '../../../toolchain/deployment/smoke-plan';
import { DIMENSIONS, offeredBy } from '../../../toolchain/preflight/bin-packing';
import { known, wholeWithin } from '../../common/ranges';
import type { EndpointReference } from '../../endpoint/endpoint-reference';
import { refusedFeature } from '../../endpoint/refused-feature';
import { variantsOf } from '../../endpoint/resources';
import type { Model } from '../../model/model';
import { amiFor, cudaOfAmi } from '../../model/runtime/host-image';
import type { AlarmDefinition, Graph, Monitored, Thresholds } from '../../monitoring/monitored';
import type { Capacity, HostedProperties } from '../hosting';
import { Fleet, type FleetProps } from '../instances/fleet';
import { idleCostFindings } from '../instances/idle-cost';
import { RoutingStrategy } from '../instances/routing-strategy';
import { checkScalable } from '../instances/scaling';
import { utilizationAlarms, utilizationGraphs } from '../instances/utilization';
import { fitFindings, type PlacedComponent } from './component-fit';

export interface ComponentFleetProps extends FleetProps {
  readonly minInstances?: number;
  readonly maxInstances?: number;
}

/** The instances that inference components share. SageMaker adds and removes them as the copies come and go. */
export class ComponentFleet implements Monitored {
  readonly fleet: Fleet;
  readonly capacity: Capacity;
  private readonly components: (PlacedComponent & { readonly model: Model })[] = [];

  constructor(private readonly props: ComponentFleetProps) {
    const { routingStrategy = RoutingStrategy.LEAST_OUTSTANDING_REQUESTS, minInstances: minimum = 1 } = props;
    this.fleet = new Fleet({ ...props, routingStrategy });
    wholeWithin('minInstances', known('minInstances', minimum), 0);
    // SageMaker needs an instance to start with, whatever the minimum.
    const initial = Math.max(minimum, 1);
    const maximum = wholeWithin('maxInstances', props.maxInstances, initial) ?? initial;
    this.capacity = { initial, minimum, maximum, isAutoScaled: false, scalesToZero: minimum === 0 };
    if (maximum !== minimum) for (const type of this.fleet.types) checkScalable(type);
  }

  add(component: PlacedComponent, model: Model): void {
    this.components.push({ ...component, model });
  }

  get room(): ComponentRoom {
    const offered = this.fleet.types.flatMap(({ name }) => offeredBy(name) ?? []);
    const reserved = this.components.map(({ reservation }) => reservation);
    const extremeOf = (all: typeof reserved, pick: (...values: number[]) => number) =>
      Object.fromEntries(all.length > 0 ? DIMENSIONS.map((each) => [each, pick(...all.map((one) => one[each]))]) : []);
    return { reserved: extremeOf(reserved, Math.max), offered: extremeOf(offered, Math.min) };
  }

  /** They change when a component's image needs another AMI. */
  variantProperties(): HostedProperties {
    const { initial, minimum, maximum } = this.capacity;
    return {
      ...this.fleet.properties(initial, this.ami()),
      managedInstanceScaling: { status: 'ENABLED', minInstanceCount: minimum, maxInstanceCount: maximum },
    };
  }

  *findings(config: CfnEndpointConfig, variantName: string): Generator<Finding> {
    const { fleet, components, capacity } = this;
    const features = {
      'asynchronous inference': config.asyncInferenceConfig,
      'a shadow variant': config.shadowProductionVariants,
      "a variant's own model": variantsOf(config).some(({ modelName }) => modelName),
    };
    for (const [feature, isUsed] of Object.entries(features))
      if (isUsed) yield refusedFeature(feature, 'an endpoint with inference components', 'remove it');
    yield* fleet.volumeFindings(config, variantName);
    for (const { model } of components) yield* fleet.modelFindings(config, variantName, model);
    for (const { name } of fleet.types) yield* fitFindings(components, name, capacity.maximum);
    if (components.length === 0)
      yield finding('IDLE_COST', {}, 'it has no component, so it serves nothing', 'call addComponent', 'warning');
    else if (this.props.instanceType.hasGpu && components.every(({ reservation }) => reservation.gpus === 0))
      yield finding(
        'GPU_UNUSED',
        {},
        `no component would use a GPU of ${this.props.instanceType}`,
        'choose a CPU type, which costs less, or set gpus on a component',
      );
    const scalesToZero = capacity.scalesToZero && components.every(({ copies }) => copies.scalesToZero);
    yield* idleCostFindings(
      this.props.instanceType,
      { minimum: capacity.initial, scalesToZero },
      'It scales to zero with minInstances: 0, if every component has autoScaling: { minCopies: 0 }',
    );
  }

  /** Each component has its own alarm on GPU memory, since no two share a GPU. */
  alarms(endpoint: EndpointReference, thresholds: Thresholds): AlarmDefinition[] {
    return [...utilizationAlarms(endpoint, this.props.instanceType, { ...thresholds, gpuMemoryPercent: undefined })];
  }

  graphs(endpoint: EndpointReference): Graph[] {
    return [...utilizationGraphs(endpoint, this.props.instanceType)];
  }

  /** One driver serves every component, so it is the newest that any of them asks for. */
  private ami(): string | undefined {
    const wanted = this.components.flatMap(({ model }) =>
      model.machine.hasGpu ? [model.image.inferenceAmiVersion] : [],
    );
    if (wanted.length === 0) return amiFor(this.props.instanceType, majorOf(DEFAULT_VERSIONS.cuda));
    // An AMI that is unknown here is one that the user named, and is likely to be newer than all that are known.
    const rank = (ami?: string) => (ami === undefined ? 0 : (cudaOfAmi(ami) ?? Number.MAX_SAFE_INTEGER));
    return wanted.reduce((best, ami) => (rank(ami) > rank(best) ? ami : best));
  }
}
