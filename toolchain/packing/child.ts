// Synthesis is synchronous and streaming is not, so this child process packs the models. stage-sync.ts starts it.
import { json } from 'node:stream/consumers';
import { messageOf } from '../../core/base/errors';
import { FindingError, finding } from '../../core/base/findings';
import { fetchModel } from '../hub/fetch-model';
import { readWithoutArchive, type StageRequest, stageModel } from './stage';
import type { StageJob, StageOutcome } from './stage-sync';

async function runOne(request: StageRequest, directory: string): Promise<StageOutcome> {
  if (request.isArchiveUnseen) {
    const { findings, ...unseen } = await readWithoutArchive(request);
    return { unseen, findings };
  }
  const { findings = [], ...fetched } = request.hub ? await fetchModel(request.hub, request) : {};
  const staged = await stageModel({ ...request, ...fetched }, directory);
  return { staged, findings: [...findings, ...staged.findings] };
}

async function run({ requests, directory }: StageJob): Promise<StageOutcome[]> {
  const outcomes: StageOutcome[] = [];
  for (const request of requests) {
    try {
      outcomes.push(await runOne(request, directory));
    } catch (error) {
      const unexpected = finding('ARCHIVE_UNREADABLE', {}, messageOf(error), 'fix that, and synthesise again');
      outcomes.push({ findings: error instanceof FindingError ? error.findings : [unexpected] });
    }
  }
  return outcomes;
}

void json(process.stdin).then(async (job) => process.stdout.write(JSON.stringify(await run(job as StageJob))));
