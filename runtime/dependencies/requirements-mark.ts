// uv cannot tell, with no network, that a folder, a wheel or an address is already installed. So each environment of the
// image records which requirements it was built from.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashEntries, packEntries } from '../../core/files/entries';
import { ModelFiles } from '../../core/files/model-files';
import { RECIPE } from '../../core/python/needs';
import type { PlanTarget } from '../resolution/plan';

const MARK_FILE = 'smserve-requirements.sha256';

/** Hashes the user's part of a recipe. Call it before any install, since building a package writes into its folder. */
export async function markOf(recipe: string, { requirements = [] }: PlanTarget): Promise<string> {
  const entries = packEntries(new ModelFiles(recipe)).filter(
    ({ path }) => path !== RECIPE.packages && path !== RECIPE.resolution,
  );
  return createHash('sha256')
    .update(JSON.stringify([await hashEntries(entries), requirements]))
    .digest('hex');
}

export function writeMark(environment: string, mark: string): void {
  writeFileSync(join(environment, MARK_FILE), mark);
}

export function hasMark(environment: string, mark: string): boolean {
  const file = join(environment, MARK_FILE);
  return existsSync(file) && readFileSync(file, 'utf8') === mark;
}
