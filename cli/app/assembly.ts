import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf, ServingError } from '../../core/base/errors';
import { CODE_VARIABLE } from '../../core/base/platform';
import { ENDPOINT_METADATA_KEY, type EndpointMetadata } from '../../toolchain/deployment/assembly';
import { CODE_IN_CONTEXT, CODE_IN_IMAGE } from '../../toolchain/image/context';
import { type Resource, referencedResource, resolveText, type Template } from './intrinsics';

/** An endpoint as its template defines it. */
export interface EndpointDefinition {
  readonly constructId: string;
  /** The endpoint's name on AWS. Undefined where it is only known after a deployment. */
  readonly endpointName?: string;
  readonly variantName: string;
  readonly isMultiModel: boolean;
  readonly hasModelData: boolean;
  readonly hasOtherServer: boolean;
  /** The ways in which the endpoint on AWS differs from this local copy. */
  readonly notices: readonly string[];
  /** The container's environment variables. A value is undefined where it is only known after a deployment. */
  readonly environment: Readonly<Record<string, string | undefined>>;
  /** The local path of each archive, by its TargetModel. It is empty if the archives are in a bucket. */
  readonly archives: ReadonlyMap<string, string>;
}

interface Manifest {
  readonly artifacts?: Record<
    string,
    { type: string; properties?: { templateFile?: string; file?: string; directoryName?: string } }
  >;
}

interface AssetManifest {
  readonly files?: Record<string, { source: { path?: string }; destinations: Record<string, { objectKey: string }> }>;
  readonly dockerImages?: Record<
    string,
    { source: { directory?: string }; destinations: Record<string, { imageTag: string }> }
  >;
}

interface Container {
  readonly Mode?: string;
  readonly Image?: unknown;
  readonly ModelDataUrl?: unknown;
  readonly ModelDataSource?: unknown;
  readonly Environment?: Record<string, unknown>;
}

/** Finds the endpoints that our constructs made, in every stack, nested stack and stage of a cloud assembly. */
export function readEndpoints(directory: string): EndpointDefinition[] {
  const manifestFile = join(directory, 'manifest.json');
  if (!existsSync(manifestFile)) {
    throw new ServingError(
      'USAGE',
      `${directory} holds no synthesised app; run npx cdk synth, or give the folder that it wrote`,
    );
  }
  const artifacts = Object.values(readJson<Manifest>(manifestFile).artifacts ?? {});
  const pathsOf = (type: string, property: 'templateFile' | 'file' | 'directoryName') =>
    artifacts
      .filter((artifact) => artifact.type === type)
      .map((artifact) => resolve(directory, artifact.properties?.[property] ?? ''));

  const assets = new Map<string, string>();
  const contexts = new Map<string, string>();
  for (const { files = {}, dockerImages = {} } of pathsOf('cdk:asset-manifest', 'file').map(readJson<AssetManifest>)) {
    for (const { source, destinations } of Object.values(files))
      for (const { objectKey } of Object.values(destinations))
        assets.set(objectKey, resolve(directory, source.path ?? ''));
    for (const { source, destinations } of Object.values(dockerImages))
      for (const { imageTag } of Object.values(destinations))
        contexts.set(imageTag, resolve(directory, source.directory ?? ''));
  }
  const nestedTemplates = [...assets.values()].filter((file) => file.endsWith('.nested.template.json'));
  const templates = new Set([...pathsOf('aws:cloudformation:stack', 'templateFile'), ...nestedTemplates]);
  return [
    ...[...templates].flatMap((file) => endpointsOf(readJson<Template>(file), { assets, contexts })),
    ...pathsOf('cdk:cloud-assembly', 'directoryName').flatMap(readEndpoints),
  ];
}

function readJson<T>(file: string): T {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch (error) {
    throw new ServingError('USAGE', `cannot read ${file} (${messageOf(error)}); run npx cdk synth again`, {
      cause: error,
    });
  }
}

/** The local paths of what a deployment would publish: files by their keys, and build contexts by their image tags. */
interface Published {
  readonly assets: ReadonlyMap<string, string>;
  readonly contexts: ReadonlyMap<string, string>;
}

function endpointsOf(template: Template, published: Published): EndpointDefinition[] {
  return Object.values(template.Resources ?? {})
    .filter((resource) => resource.Type === 'AWS::SageMaker::Endpoint' && resource.Metadata?.[ENDPOINT_METADATA_KEY])
    .map((endpoint) => defineEndpoint(endpoint, template, published));
}

function defineEndpoint(endpoint: Resource, template: Template, { assets, contexts }: Published): EndpointDefinition {
  const metadata = endpoint.Metadata?.[ENDPOINT_METADATA_KEY] as EndpointMetadata;
  const config = referencedResource(endpoint.Properties?.EndpointConfigName, template);
  const [variant] = (config?.Properties?.ProductionVariants ?? []) as { ModelName?: unknown; VariantName?: string }[];
  const container = (referencedResource(variant?.ModelName, template)?.Properties?.PrimaryContainer ?? {}) as Container;
  const isMultiModel = container.Mode === 'MultiModel';

  const keyOf = (uri = '') => /^s3:\/\/[^/]+\/(.+)$/s.exec(uri)?.[1];
  const key = keyOf(resolveText(container.ModelDataUrl, template));
  const context = contexts.get(resolveText(container.Image, template)?.split(':').at(-1) ?? '');
  // Code that is an asset lies in the image's build context, or in an archive of its own.
  const localCode = (location = '') =>
    location === CODE_IN_IMAGE && context ? join(context, CODE_IN_CONTEXT) : assets.get(keyOf(location) ?? '');
  const archives = [...assets].flatMap(([objectKey, file]): [string, string][] =>
    key && (isMultiModel ? objectKey.startsWith(key) : objectKey === key) ? [[objectKey.slice(key.length), file]] : [],
  );
  const variables = Object.entries(container.Environment ?? {}).map(([name, value]) => {
    const text = resolveText(value, template);
    return [name, text?.includes('{{resolve:') ? undefined : (name === CODE_VARIABLE && localCode(text)) || text];
  });
  return {
    constructId: metadata.constructId,
    endpointName: resolveText(endpoint.Properties?.EndpointName, template),
    variantName: variant?.VariantName ?? '',
    isMultiModel,
    hasModelData: Boolean(container.ModelDataUrl ?? container.ModelDataSource),
    hasOtherServer: Boolean(metadata.hasOtherServer),
    notices: [
      ...(metadata.awsContainer
        ? [`the bundled runtime stands in here for AWS's ${metadata.awsContainer} container`]
        : []),
      ...(config?.Properties?.AsyncInferenceConfig
        ? ['it is asynchronous on AWS, and here serves InvokeEndpoint']
        : []),
    ],
    environment: { ...metadata.imageVariables, ...Object.fromEntries(variables) },
    archives: new Map(archives),
  };
}
