import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CODE_VARIABLE } from '../../core/base/platform';
import type { EndpointMetadata } from '../../toolchain/deployment/assembly';
import { CODE_IN_CONTEXT, CODE_IN_IMAGE } from '../../toolchain/image/context';
import { type SourcesRecord, sourcesRecordFile } from '../../toolchain/packing/sources-record';
import type { ContainerDefinition } from './definitions';
import { type Resource, resolveText, type Template } from './intrinsics';

/** The local paths of what a deployment would publish: files by their keys, and build contexts by their image tags. */
export interface Published {
  readonly assets: ReadonlyMap<string, string>;
  readonly contexts: ReadonlyMap<string, string>;
}

interface Container {
  readonly Mode?: string;
  readonly Image?: unknown;
  readonly ModelDataUrl?: unknown;
  readonly ModelDataSource?: unknown;
  readonly Environment?: Record<string, unknown>;
}

/** Reads an `AWS::SageMaker::Model`, and finds its archives and its code among the assembly's assets. */
export function readContainer(
  model: Resource | undefined,
  metadata: EndpointMetadata,
  template: Template,
  { assets, contexts }: Published,
  gpus: number | undefined,
): ContainerDefinition {
  const container = (model?.Properties?.PrimaryContainer ?? {}) as Container;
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
    isMultiModel,
    hasModelData: Boolean(container.ModelDataUrl ?? container.ModelDataSource),
    hasOtherServer: Boolean(metadata.hasOtherServer),
    awsContainer: metadata.awsContainer,
    aptPackages: aptPackagesIn(context),
    gpus,
    environment: { ...metadata.imageVariables, ...Object.fromEntries(variables) },
    archives: new Map(archives),
    sources: sourcesOf(model, template),
  };
}

function sourcesOf(model: Resource | undefined, { file = '', Resources = {} }: Template): SourcesRecord | undefined {
  const record = sourcesRecordFile(file, Object.keys(Resources).find((id) => Resources[id] === model) ?? '');
  return existsSync(record) ? JSON.parse(readFileSync(record, 'utf8')) : undefined;
}

function aptPackagesIn(context: string | undefined): string[] | undefined {
  const file = context && join(context, 'apt-packages.txt');
  return file && existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : undefined;
}
