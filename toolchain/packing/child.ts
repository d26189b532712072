// Synthesis is synchronous and streaming is not, so this child process packs the models. stage-sync.ts starts it.

import { json } from 'node:stream/consumers';
import { messageOf } from '../../core/base/errors';
import { FindingError, finding } from '../../core/base/findings';
import { ownSignals } from '../../core/base/interruption';
import { StorageError } from '../../core/files/storage';
import { fetchModel } from '../hub/fetch-model';
import { openAssembly, readWithoutArchive, type StageRequest, stageModel } from './stage';
import { stagePipeline } from './stage-pipeline';
import type { StageJob, StageOutcome } from './stage-sync';

const PARENT_CHECK_MS = 100;

async function runOne(request: StageRequest, directory: string): Promise<StageOutcome> {
  if (request.isArchiveUnseen) {
    const { findings, ...unseen } = await readWithoutArchive(request, openAssembly(directory));
    return { unseen, findings };
  }
  const { findings = [], ...fetched } = request.hub ? await fetchModel(request.hub, request) : {};
  const staged = request.pipeline
    ? await stagePipeline(request.pipeline, request, directory)
    : await stageModel({ ...request, ...fetched }, directory);
  return { staged, findings: [...findings, ...staged.findings] };
}

async function run({ requests, directory }: StageJob): Promise<StageOutcome[]> {
  const outcomes: StageOutcome[] = [];
  for (const request of requests) {
    try {
      outcomes.push(await runOne(request, directory));
    } catch (error) {
      const [problem, fix] =
        error instanceof StorageError
          ? [error.problem, error.fix]
          : [messageOf(error), 'fix that, and synthesise again'];
      const unexpected = finding('ARCHIVE_UNREADABLE', {}, problem, fix);
      outcomes.push({ findings: error instanceof FindingError ? error.findings : [unexpected] });
    }
  }
  return outcomes;
}

ownSignals();
// A signal may reach only the app, which cannot pass it on while it waits for this process.
const parent = process.ppid;
setInterval(() => process.ppid === parent || process.exit(1), PARENT_CHECK_MS).unref();
process.stdout.on('error', () => process.exit(1));

void json(process.stdin).then(async (job) => process.stdout.write(JSON.stringify(await run(job as StageJob))));
