import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { ServingError } from '../../core/base/errors';
import type { Finding } from '../../core/base/findings';
import type { KnownArchive } from '../image/plan';
import type { StagedModel, StageRequest } from './stage';

export interface StageJob {
  readonly requests: readonly StageRequest[];
  readonly directory: string;
}

/** The result for one model. `staged` is absent if the model has errors. */
export interface StageOutcome {
  readonly staged?: StagedModel;
  /** In place of `staged`, for an archive that cannot be read. */
  readonly unseen?: KnownArchive;
  readonly findings: readonly Finding[];
}

/** Stages models from synchronous code, all in one child process, and returns them in the order given. */
export function stageModelsSync(job: StageJob): StageOutcome[] {
  const child = spawnSync(process.execPath, [join(__dirname, 'child.js')], {
    input: JSON.stringify(job),
    stdio: ['pipe', 'pipe', 'inherit'],
    encoding: 'utf8',
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (child.status !== 0) {
    const reason = child.error?.message ?? child.signal ?? `exit code ${child.status}`;
    throw new ServingError('INTERNAL', `the process that packs models stopped (${reason}); its output is above`, {
      cause: child.error,
    });
  }
  return JSON.parse(child.stdout);
}
