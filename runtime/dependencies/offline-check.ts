// Lets the server tell, with no network, that an environment of the image has what an unseen archive needs.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashEntries, packEntries } from '../../core/files/entries';
import { ModelFiles } from '../../core/files/model-files';
import { RECIPE } from '../../core/python/needs';
import { sitePackagesIn } from '../installing/installer';
import type { PlanTarget } from '../resolution/plan';

const MARK_FILE = 'smserve-requirements.sha256';

/**
 * Hashes the user's part of a recipe, since uv never takes a folder, a wheel or an address for installed. Call it before
 * any install, because building a package writes into its folder.
 */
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

/** uv passes over an installed package whose own tags name another Python, as those inside XGBoost's wheels do. */
export function widenWheelTags(environment: string): void {
  const packages = sitePackagesIn(environment);
  const names = readdirSync(packages).filter((name) => name.endsWith('.dist-info'));
  for (const file of names.map((name) => join(packages, name, 'WHEEL')).filter(existsSync))
    writeFileSync(file, readFileSync(file, 'utf8').replace(/^Tag:/m, 'Tag: py3-none-any\nTag:'));
}
