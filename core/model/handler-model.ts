import { posix } from 'node:path';
import { findingsOf } from '../base/findings';
import { configFrom } from '../config/parse';
import { NO_SOURCE } from '../config/source';
import type { ModelFiles } from '../files/model-files';
import { BODY_TENSOR, type ModelDescription } from './description';

type Details = Partial<Pick<ModelDescription, 'aptPackages' | 'code' | 'findings' | 'handler' | 'python' | 'versions'>>;

/** Describes a model that takes HTTP bodies. If `details` throws findings, the model carries them and stays broken. */
export function describeHandler(
  files: ModelFiles,
  { name, backend, directory }: { name: string; backend: string; directory: string },
  details: () => Details,
): ModelDescription {
  const body = { name: BODY_TENSOR, data_type: 'TYPE_UINT8', dims: [-1] };
  const known: ModelDescription = {
    name,
    directory,
    backend,
    config: configFrom({ name, max_batch_size: 1, input: [{ ...body, allow_ragged_batch: true }], output: [body] }),
    versions: [{ version: 1, directory, sizeBytes: files.sizeOf(directory) }],
    calls: [],
    packages: [],
    source: NO_SOURCE,
    findings: [],
  };
  try {
    return { ...known, ...details() };
  } catch (error) {
    return { ...known, findings: findingsOf(error) };
  }
}

/** The folders that a script imports from: its own, and those where AWS's containers and SDK put code. */
export function importPathOf({ codeFolder }: ModelFiles, top: string, script: string): string[] {
  const own = posix.dirname(script).replace(/^\.$/, '');
  const usual = [posix.join(top, 'code'), posix.join(top, 'code/lib'), top];
  return [...new Set([own, posix.join(own, 'lib'), ...(codeFolder ? [codeFolder] : []), ...usual])];
}

/** Writes dynamic batching into a handler's config, where the scheduler reads it as it does any other model's. */
export function withBatching(
  model: ModelDescription,
  size: number,
  delayMicroseconds: number,
  queueSize = 0,
): ModelDescription {
  const config = configFrom({
    ...model.config,
    max_batch_size: size,
    dynamic_batching: {
      max_queue_delay_microseconds: delayMicroseconds,
      default_queue_policy: { max_queue_size: Math.min(queueSize, 2 ** 31 - 1) },
    },
  });
  return { ...model, config };
}
