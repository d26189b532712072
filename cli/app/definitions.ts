// An app's endpoints, as its templates define them. A value is undefined where it is only known after a deployment.
import type { SourcesRecord } from '../../toolchain/packing/sources-record';
import type { Reservation } from '../../toolchain/preflight/bin-packing';

export interface ContainerDefinition {
  readonly isMultiModel: boolean;
  readonly hasModelData: boolean;
  readonly hasOtherServer: boolean;
  /** Which of AWS's containers it runs there, for which the bundled runtime stands in here. */
  readonly awsContainer?: string;
  /** The Debian packages that its image adds. It is undefined where the app does not build the image. */
  readonly aptPackages?: readonly string[];
  /** The most GPUs that it may have on AWS. */
  readonly gpus?: number;
  readonly environment: Readonly<Record<string, string | undefined>>;
  /** The local path of each archive, by its TargetModel. It is empty if the archives are in a bucket. */
  readonly archives: ReadonlyMap<string, string>;
  /** A local folder of archives that stands in for a multi-model endpoint's bucket. */
  readonly archiveFolder?: string;
  /** The user's files that it is made from. An assembly of an earlier release has no record of them. */
  readonly sources?: SourcesRecord;
}

/** The fewest and the most instances or copies that there can be. */
export interface CountRange {
  readonly minimum?: number;
  readonly maximum?: number;
}

export interface ServerlessDefinition {
  readonly memoryMib?: number;
  readonly maxConcurrency?: number;
  readonly provisionedConcurrency?: number;
}

export interface VariantDefinition {
  readonly name: string;
  readonly weight?: number;
  readonly isShadow: boolean;
  /** The variant that hosts inference components has none. */
  readonly container?: ContainerDefinition;
  /** The instance type, followed by those that SageMaker falls back to. */
  readonly instanceTypes: readonly (string | undefined)[];
  readonly instances: CountRange;
  readonly serverless?: ServerlessDefinition;
}

export interface ComponentDefinition {
  readonly constructId: string;
  readonly componentName?: string;
  readonly container: ContainerDefinition;
  readonly reservation: Reservation;
  readonly copies: CountRange;
}

/** Each path is an `s3://` address that ends in a slash, with a local name for what only a deployment names. */
export interface AsyncDefinition {
  /** The folder that the endpoint's role may read. */
  readonly inputPath: string;
  readonly outputPath: string;
  readonly failurePath: string;
  readonly maxConcurrent?: number;
  readonly hasNotifications: boolean;
}

export interface EndpointDefinition {
  readonly constructId: string;
  /** The endpoint's name on AWS. */
  readonly endpointName?: string;
  /** It is undefined for a stack that may be deployed to any region. */
  readonly region?: string;
  readonly asyncInference?: AsyncDefinition;
  /** The production variants, and then the shadow variant. */
  readonly variants: readonly VariantDefinition[];
  readonly components: readonly ComponentDefinition[];
}

/** A caller names a component as on AWS, where case does not matter, or by its construct id. */
export function componentNamed({ components }: EndpointDefinition, name: string): ComponentDefinition | undefined {
  return (
    components.find(({ componentName }) => componentName?.toLowerCase() === name.toLowerCase()) ??
    components.find(({ constructId }) => constructId === name)
  );
}

export function containersOf({ variants, components }: EndpointDefinition): ContainerDefinition[] {
  return [...variants, ...components].flatMap(({ container }) => container ?? []);
}

/** Copies an endpoint, with the container of each variant and component changed. */
export function withContainers(
  endpoint: EndpointDefinition,
  change: (container: ContainerDefinition) => ContainerDefinition,
): EndpointDefinition {
  return {
    ...endpoint,
    variants: endpoint.variants.map((each) => ({ ...each, container: each.container && change(each.container) })),
    components: endpoint.components.map((each) => ({ ...each, container: change(each.container) })),
  };
}
