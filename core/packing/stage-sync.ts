import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { type ErrorData, ServingError } from '../errors';
import type { StagedModel, StageRequest } from './stage';

export interface StageJob {
  readonly requests: readonly StageRequest[];
  readonly directory: string;
}

export type StageOutcome = { readonly staged: StagedModel[] } | { readonly error: ErrorData };

/** Stages models from synchronous code, all in one child process, and returns them in the order given. */
export function stageModelsSync(job: StageJob): StagedModel[] {
  const child = spawnSync(process.execPath, [join(__dirname, 'child.js')], {
    input: JSON.stringify(job),
    stdio: ['pipe', 'pipe', 'inherit'],
    encoding: 'utf8',
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (child.status !== 0) {
    const reason = child.error?.message ?? child.signal ?? `exit code ${child.status}`;
    throw new ServingError('INTERNAL', `the process that packs models stopped (${reason}); its output is above`);
  }
  const outcome: StageOutcome = JSON.parse(child.stdout);
  if ('error' in outcome) throw ServingError.fromData(outcome.error);
  return outcome.staged;
}
