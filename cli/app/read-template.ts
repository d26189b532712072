// Reads the endpoints that our constructs made from one template, with their variants and inference components.
import { ENDPOINT_METADATA_KEY, type EndpointMetadata } from '../../toolchain/deployment/assembly';
import { INSTANCE_TYPES } from '../../toolchain/preflight/instance-table';
import type { ComponentDefinition, CountRange, EndpointDefinition, VariantDefinition } from './definitions';
import { type Resource, referencedResource, resolveText, type Template } from './intrinsics';
import { type AsyncInferenceConfig, readAsync, withAsyncLimits } from './read-async';
import { type Published, readContainer } from './read-container';

type Properties = Readonly<Record<string, unknown>>;

export function readTemplate(template: Template, published: Published, region?: string): EndpointDefinition[] {
  const reader = new TemplateReader(template, published);
  return reader
    .resourcesOfType('AWS::SageMaker::Endpoint')
    .flatMap((endpoint) => (metadataOf(endpoint) ? { ...reader.endpoint(endpoint), region } : []));
}

function metadataOf(resource: Resource | undefined): EndpointMetadata | undefined {
  const metadata = resource?.Metadata?.[ENDPOINT_METADATA_KEY] as EndpointMetadata | undefined;
  return metadata?.constructId === undefined ? undefined : metadata;
}

function objectOf(value: unknown): Properties {
  return (value ?? {}) as Properties;
}

function listOf(value: unknown): Properties[] {
  return Array.isArray(value) ? value : [];
}

/** It is undefined where a type is not known, and so may have any number. */
function mostGpusOf(instanceTypes: readonly (string | undefined)[]): number | undefined {
  const counts = instanceTypes.map((type) => INSTANCE_TYPES.get(type ?? '')?.gpus);
  return counts.every((count) => count !== undefined) ? Math.max(0, ...counts) : undefined;
}

class TemplateReader {
  constructor(
    private readonly template: Template,
    private readonly published: Published,
  ) {}

  resourcesOfType(type: string): Resource[] {
    return Object.values(this.template.Resources ?? {}).filter(({ Type }) => Type === type);
  }

  endpoint(endpoint: Resource): EndpointDefinition {
    const { EndpointName, EndpointConfigName } = objectOf(endpoint.Properties);
    const config = objectOf(referencedResource(EndpointConfigName, this.template)?.Properties);
    const asyncConfig = config.AsyncInferenceConfig as AsyncInferenceConfig | undefined;
    const production = listOf(config.ProductionVariants)
      .map((variant) => this.variant(endpoint, variant, false))
      .map((each) => (asyncConfig && each.container ? { ...each, container: withAsyncLimits(each.container) } : each));
    return {
      constructId: metadataOf(endpoint)?.constructId ?? '',
      endpointName: resolveText(EndpointName, this.template),
      asyncInference: asyncConfig && readAsync(asyncConfig, this.template),
      variants: [
        ...production,
        ...listOf(config.ShadowProductionVariants).map((variant) => this.variant(endpoint, variant, true)),
      ],
      components: this.resourcesOfType('AWS::SageMaker::InferenceComponent')
        .filter(({ Properties }) => referencedResource(Properties?.EndpointName, this.template) === endpoint)
        .map((component) => this.component(objectOf(component.Properties))),
    };
  }

  private variant(endpoint: Resource, variant: Properties, isShadow: boolean): VariantDefinition {
    const name = resolveText(variant.VariantName, this.template) ?? '';
    const model = referencedResource(variant.ModelName, this.template);
    const metadata = metadataOf(model) ?? metadataOf(endpoint) ?? { constructId: name };
    const pools = listOf(variant.InstancePools).map(({ InstanceType }) => InstanceType);
    const instanceTypes = (variant.InstanceType ? [variant.InstanceType] : pools).map((type) =>
      resolveText(type, this.template),
    );
    const serverless = variant.ServerlessConfig as Properties | undefined;
    return {
      name,
      weight: this.number(variant.InitialVariantWeight ?? 1),
      isShadow,
      container: model && readContainer(model, metadata, this.template, this.published, mostGpusOf(instanceTypes)),
      instanceTypes,
      instances: this.instances(endpoint, name, variant),
      serverless: serverless && {
        memoryMib: this.number(serverless.MemorySizeInMB),
        maxConcurrency: this.number(serverless.MaxConcurrency),
        provisionedConcurrency: this.number(serverless.ProvisionedConcurrency ?? 0),
      },
    };
  }

  private instances(endpoint: Resource, variantName: string, variant: Properties): CountRange {
    const { Status, MinInstanceCount, MaxInstanceCount } = objectOf(variant.ManagedInstanceScaling);
    if (Status === 'ENABLED') return { minimum: this.number(MinInstanceCount), maximum: this.number(MaxInstanceCount) };
    // The resource id joins the endpoint's name attribute with the variant's name.
    const isOfVariant = (resourceId: unknown) => {
      const parts = (objectOf(resourceId)['Fn::Join'] as [string, unknown[]] | undefined)?.[1] ?? [];
      return referencedResource(parts[1], this.template) === endpoint && parts[2] === `/variant/${variantName}`;
    };
    return this.scaledRange(isOfVariant, variant.InitialInstanceCount);
  }

  private component({ InferenceComponentName, Specification, RuntimeConfig }: Properties): ComponentDefinition {
    const { ModelName, ComputeResourceRequirements } = objectOf(Specification);
    const share = objectOf(ComputeResourceRequirements);
    const model = referencedResource(ModelName, this.template);
    const componentName = resolveText(InferenceComponentName, this.template);
    const metadata = metadataOf(model) ?? { constructId: componentName ?? '' };
    const gpus = this.number(share.NumberOfAcceleratorDevicesRequired ?? 0);
    // A name that is only known after a deployment is the same reference in the resource id.
    const isOfComponent = (resourceId: unknown) =>
      componentName === undefined
        ? JSON.stringify(resourceId).includes(JSON.stringify(InferenceComponentName))
        : resolveText(resourceId, this.template) === `inference-component/${componentName}`;
    return {
      constructId: metadata.constructId,
      componentName,
      container: readContainer(model, metadata, this.template, this.published, gpus),
      reservation: {
        memoryMib: this.number(share.MinMemoryRequiredInMb) ?? 0,
        cores: this.number(share.NumberOfCpuCoresRequired) ?? 0,
        gpus: gpus ?? 0,
      },
      copies: this.scaledRange(isOfComponent, objectOf(RuntimeConfig).CopyCount),
    };
  }

  /** The range of a scalable target, which its schedules may widen. With no target, the count is fixed. */
  private scaledRange(isItsId: (resourceId: unknown) => boolean, fixed: unknown): CountRange {
    const target = this.resourcesOfType('AWS::ApplicationAutoScaling::ScalableTarget')
      .map(({ Properties }) => objectOf(Properties))
      .find(({ ResourceId }) => isItsId(ResourceId));
    if (!target) return { minimum: this.number(fixed), maximum: this.number(fixed) };
    const ranges = [target, ...listOf(target.ScheduledActions).map((each) => objectOf(each.ScalableTargetAction))];
    const extreme = (property: string, pick: (...values: number[]) => number) => {
      const values = ranges.flatMap((range) => (property in range ? [this.number(range[property])] : []));
      return values.every((value) => value !== undefined) ? pick(...values) : undefined;
    };
    return { minimum: extreme('MinCapacity', Math.min), maximum: extreme('MaxCapacity', Math.max) };
  }

  private number(value: unknown): number | undefined {
    const number = Number(resolveText(value, this.template) || Number.NaN);
    return Number.isFinite(number) ? number : undefined;
  }
}
