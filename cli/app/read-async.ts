// Reads an endpoint config's `AsyncInferenceConfig`.
import { SETTINGS, variableOf } from '../../core/settings/settings';
import { ASYNC_PAYLOAD_BYTES, ASYNC_TIMEOUT_SECONDS } from '../shared/limits';
import type { AsyncDefinition, ContainerDefinition } from './definitions';
import { referencedResource, resolveText, type Template } from './intrinsics';

export interface AsyncInferenceConfig {
  readonly ClientConfig?: { readonly MaxConcurrentInvocationsPerInstance?: unknown };
  readonly OutputConfig?: Readonly<Record<'S3OutputPath' | 'S3FailurePath' | 'NotificationConfig', unknown>>;
}

export function readAsync({ ClientConfig, OutputConfig }: AsyncInferenceConfig, template: Template): AsyncDefinition {
  const folderOf = (path: unknown) =>
    resolveText(path, template, (unknown) => localNameOf(unknown, template))?.replace(/\/?$/, '/');
  const outputPath = folderOf(OutputConfig?.S3OutputPath) ?? 's3://local-bucket/output/';
  const beside = (folder: string) => `${outputPath.replace(/(?<=\/\/.+\/)output\/$/, '')}${folder}/`;
  return {
    inputPath: beside('input'),
    outputPath,
    failurePath: folderOf(OutputConfig?.S3FailurePath) ?? beside('failure'),
    maxConcurrent: Number(resolveText(ClientConfig?.MaxConcurrentInvocationsPerInstance, template)) || undefined,
    hasNotifications: OutputConfig?.NotificationConfig !== undefined,
  };
}

/**
 * Names what only a deployment names: the bucket whose construct id is `Jobs` becomes `local-jobs`. The name is the same
 * at every start, so that a client may be configured with it.
 */
function localNameOf(reference: unknown, template: Template): string {
  const given = resolveText(referencedResource(reference, template)?.Properties?.BucketName, template);
  if (given) return given;
  // The logical id is in a reference's last word, after the prefix of an export between stacks and before CDK's hash.
  const word =
    JSON.stringify(reference)
      .match(/[A-Za-z\d]+/g)
      ?.at(-1) ?? '';
  const id = word.replace(/^.*Output(Ref|FnGetAtt)|([\dA-F]{8})+(Ref)?$/g, '');
  return `local-${id.toLowerCase().slice(0, 57) || 'bucket'}`;
}

/**
 * The template raises the limits of AWS's containers in their own variables or not at all, so the bundled runtime, which
 * stands in for them, would keep its limits for real-time requests.
 */
export function withAsyncLimits(container: ContainerDefinition): ContainerDefinition {
  if (!container.awsContainer) return container;
  const { environment } = container;
  const hasTimeout = SETTINGS.timeoutSeconds.variables.some((variable) => variable in environment);
  const maxBodyBytes = Number(environment.TS_MAX_REQUEST_SIZE) || ASYNC_PAYLOAD_BYTES;
  const limits = {
    [variableOf('maxBodyMb')]: String(maxBodyBytes / 2 ** 20),
    ...(!hasTimeout && { [variableOf('timeoutSeconds')]: String(ASYNC_TIMEOUT_SECONDS.most) }),
  };
  return { ...container, environment: { ...limits, ...environment } };
}
