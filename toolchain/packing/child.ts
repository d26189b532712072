// Synthesis is synchronous and streaming is not, so this child process packs the models. stage-sync.ts starts it.
import { json } from 'node:stream/consumers';
import { messageOf } from '../../core/base/errors';
import { FindingError, finding } from '../../core/base/findings';
import { stageModel } from './stage';
import type { StageJob, StageOutcome } from './stage-sync';

async function run({ requests, directory }: StageJob): Promise<StageOutcome[]> {
  const outcomes: StageOutcome[] = [];
  for (const request of requests) {
    try {
      const staged = await stageModel(request, directory);
      outcomes.push({ staged, findings: staged.findings });
    } catch (error) {
      const unexpected = finding('ARCHIVE_UNREADABLE', {}, messageOf(error), 'fix that, and synthesise again');
      outcomes.push({ findings: error instanceof FindingError ? error.findings : [unexpected] });
    }
  }
  return outcomes;
}

void json(process.stdin).then(async (job) => process.stdout.write(JSON.stringify(await run(job as StageJob))));
