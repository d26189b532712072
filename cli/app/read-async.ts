// Reads an endpoint config's `AsyncInferenceConfig`.
import { SETTINGS, variableOf } from '../../core/settings/settings';
import { ASYNC_PAYLOAD_BYTES, ASYNC_TIMEOUT_SECONDS } from '../shared/limits';
import type { AsyncDefinition, ContainerDefinition } from './definitions';
import { resolveText, type Template } from './intrinsics';
import { localTextOf } from './local-names';

export interface AsyncInferenceConfig {
  readonly ClientConfig?: { readonly MaxConcurrentInvocationsPerInstance?: unknown };
  readonly OutputConfig?: Readonly<Record<'S3OutputPath' | 'S3FailurePath' | 'NotificationConfig', unknown>>;
}

export function readAsync({ ClientConfig, OutputConfig }: AsyncInferenceConfig, template: Template): AsyncDefinition {
  const folderOf = (path: unknown) => localTextOf(path, template)?.replace(/\/?$/, '/');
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
