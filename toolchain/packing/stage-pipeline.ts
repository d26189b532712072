import { createHash } from 'node:crypto';
import type { Finding } from '../../core/base/findings';
import { withTemporaryFolder } from '../../core/files/temporary';
import { type AssembledPipeline, assemblePipeline } from '../pipeline/assemble';
import { relocating } from '../pipeline/links';
import type { PipelineSpec } from '../pipeline/spec';
import { fingerprintOf } from './fingerprint';
import { openAssembly, type StagedModel, type StageRequest, stageModel } from './stage';

/** Writes a pipeline's configs, and stages them with the user's files as one archive. */
export function stagePipeline(pipeline: PipelineSpec, request: StageRequest, directory: string): Promise<StagedModel> {
  return withTemporaryFolder(openAssembly(directory), async (scratch) => {
    const assembled = await assemblePipeline(pipeline, scratch, request);
    const content = {
      path: assembled.directory,
      label: 'the pipeline',
      fingerprint: () => fingerprintOfParts(assembled),
    };
    const staged = await relocating(assembled.locate, () => stageModel(request, directory, content));
    return {
      ...staged,
      findings: [...assembled.findings, ...staged.findings.filter(isAboutSteps).map(assembled.locate)],
    };
  });
}

/** The folder is new each time, so what counts is what it was made from. */
function fingerprintOfParts({ texts, sources }: AssembledPipeline): string {
  return createHash('sha256')
    .update(JSON.stringify([texts, sources, sources.map(fingerprintOf)]))
    .digest('hex');
}

/** The layout is ours, so there is nothing about it to tell the user. */
function isAboutSteps({ code }: Finding): boolean {
  return !code.startsWith('REPAIR_');
}
