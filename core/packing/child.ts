// Synthesis is synchronous and streaming is not, so models are packed by this program. See stage-sync.ts.
import { json } from 'node:stream/consumers';
import { ServingError } from '../errors';
import { type StagedModel, stageModel } from './stage';
import type { StageJob, StageOutcome } from './stage-sync';

async function run({ requests, directory }: StageJob): Promise<StageOutcome> {
  const staged: StagedModel[] = [];
  for (const request of requests) {
    try {
      staged.push(await stageModel(request, directory));
    } catch (cause) {
      const error = ServingError.from(cause, 'ARCHIVE_UNREADABLE');
      return { error: (error.message.includes(request.path) ? error : error.within(request.path)).toData() };
    }
  }
  return { staged };
}

void json(process.stdin).then(async (job) => process.stdout.write(JSON.stringify(await run(job as StageJob))));
