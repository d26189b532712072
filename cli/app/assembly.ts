import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf, ServingError } from '../../core/base/errors';
import type { EndpointDefinition } from './definitions';
import type { Template } from './intrinsics';
import { localTextOf } from './local-names';
import { readTemplate } from './read-template';

interface Manifest {
  readonly artifacts?: Record<
    string,
    {
      type: string;
      environment?: string;
      properties?: { templateFile?: string; file?: string; directoryName?: string };
    }
  >;
}

interface AssetManifest {
  readonly files?: Record<string, { source: { path?: string }; destinations: Record<string, { objectKey: string }> }>;
  readonly dockerImages?: Record<
    string,
    { source: { directory?: string }; destinations: Record<string, { imageTag: string }> }
  >;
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
  const pathsOf = (type: string, property: 'file' | 'directoryName') =>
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
  const stacks = artifacts.filter(({ type }) => type === 'aws:cloudformation:stack');
  return [
    ...stacks.flatMap(({ environment = '', properties }) => {
      const region = /^aws:\/\/[^/]+\/(?!unknown-)(.+)/.exec(environment)?.[1];
      const read = (template: Template): EndpointDefinition[] => [
        ...readTemplate(template, { assets, contexts }, region),
        ...nestedIn(template, assets).flatMap(read),
      ];
      const file = resolve(directory, properties?.templateFile ?? '');
      return read({ ...readJson<Template>(file), file });
    }),
    ...pathsOf('cdk:cloud-assembly', 'directoryName').flatMap(readEndpoints),
  ];
}

/** The same, for a command that has nothing to do without them. */
export function requireEndpoints(directory: string): EndpointDefinition[] {
  const definitions = readEndpoints(directory);
  if (definitions.length > 0) return definitions;
  throw new ServingError(
    'USAGE',
    `the app in ${directory} has no endpoint from cdk-sagemaker-serving; add one and run npx cdk synth`,
  );
}

/** The templates of a template's nested stacks, whose addresses end in the keys of assets. */
function nestedIn(parent: Template, assets: ReadonlyMap<string, string>): Template[] {
  return Object.values(parent.Resources ?? {})
    .filter(({ Type }) => Type === 'AWS::CloudFormation::Stack')
    .flatMap(({ Properties }) => {
      const address = JSON.stringify(Properties?.TemplateURL ?? '');
      const [, file] =
        [...assets].find(([key, file]) => file.endsWith('.nested.template.json') && address.includes(key)) ?? [];
      const passed = new Map(
        Object.entries(Properties?.Parameters ?? {}).map(([name, value]) => [name, localTextOf(value, parent)]),
      );
      return file ? { ...readJson<Template>(file), file, passed } : [];
    });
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
