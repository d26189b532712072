import { createHash } from 'node:crypto';
import type { Finding } from '../../core/base/findings';
import { withTemporaryFolder } from '../../core/files/temporary';
import { type AssembledPipeline, assemblePipeline } from '../pipeline/assemble';
import { relocating } from '../pipeline/links';
import type { PipelineSpec } from '../pipeline/spec';
import { fingerprintOf } from './fingerprint';
import { type Content, openAssembly, type StagedModel, type StageRequest, stageModel } from './stage';

/** Writes a pipeline's configs, and stages them with the user's files as one archive. */
export function stagePipeline(pipeline: PipelineSpec, request: StageRequest, directory: string): Promise<StagedModel> {
  return withTemporaryFolder(openAssembly(directory), async (scratch) => {
    const assembled = await assemblePipeline(pipeline, scratch, request);
    return atSources(assembled, () => stageModel(request, directory, contentOfPipeline(assembled)));
  });
}

export function contentOfPipeline({ directory, texts, sources }: AssembledPipeline): Content {
  // The folder is new each time, so what counts is what it was made from.
  const fingerprint = () =>
    createHash('sha256')
      .update(JSON.stringify([texts, sources, sources.map(fingerprintOf)]))
      .digest('hex');
  return { path: directory, label: 'the pipeline', fingerprint };
}

/** Has the findings of `work` name the user's files. The layout is ours, so its repairs are no news to the user. */
export async function atSources<T extends { readonly findings: readonly Finding[] }>(
  assembled: AssembledPipeline,
  work: () => Promise<T>,
): Promise<T> {
  const result = await relocating(assembled.locate, work);
  const own = result.findings.filter(({ code }) => !code.startsWith('REPAIR_'));
  return { ...result, findings: [...assembled.findings, ...own.map(assembled.locate)] };
}
