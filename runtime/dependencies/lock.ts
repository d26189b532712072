// Resolves all of an environment, including the packages that must be built from source to tell their dependencies.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Lock, pinsOf } from '../../core/python/lock';
import { RECIPE, readRecipe } from '../../core/python/needs';
import { parseFreeze } from '../../core/python/versions';
import { type InstallLog, runInstaller } from '../installing/install';
import { locateUv, uvVariables } from '../installing/uv';
import { additionsFor } from '../resolution/additions';
import { type PlanTarget, planEnvironment } from '../resolution/plan';
import { NoSolution } from '../resolution/resolver';
import { indexStrategyOf } from './environment';

export interface Locked {
  readonly lock: Lock;
  /** The requirements that are a path or an address, and so have no version to fix. */
  readonly floating: readonly string[];
  readonly warnings: readonly string[];
}

/** Ignores any lock that the recipe has already. */
export async function lockRecipe(recipe: string, target: PlanTarget, log: InstallLog): Promise<Locked> {
  const needs = { ...readRecipe(recipe), lock: undefined };
  const plan = await planEnvironment(needs, target, log);
  if (plan instanceof NoSolution) throw plan;
  const ours = additionsFor(needs, target).map(({ name, requirement, defaultVersion }) =>
    defaultVersion && !plan.versions.has(name) ? `${name}==${defaultVersion}` : requirement,
  );
  await writeFile(
    join(recipe, 'ours.txt'),
    [...ours, ...(target.requirements ?? []), ...(plan.age ? ['setuptools'] : [])].join('\n'),
  );
  await writeFile(join(recipe, 'planned.txt'), pinsOf(plan.versions).join('\n'));
  const args = [
    ...['--no-config', 'pip', 'compile', RECIPE.requirements, 'ours.txt', '--no-header', '--no-annotate'],
    ...['--constraint', RECIPE.constraints, '--constraint', 'planned.txt', '--python-version', plan.python],
    ...(target.platform ? ['--python-platform', target.platform] : []),
  ];
  const env = { ...(await uvVariables(target)), ...indexStrategyOf(needs) };
  const lines = (await runInstaller(await locateUv(target, log), args, { cwd: recipe, env }))
    .split('\n')
    .filter(Boolean);
  const isPin = (line: string) => /^[\w.-]+==/.test(line);
  return {
    lock: { python: plan.python, pins: pinsOf(parseFreeze(lines.filter(isPin).join('\n'))) },
    floating: lines.filter((line) => !isPin(line) && /:\/\//.test(line) && !line.includes('file://')),
    warnings: plan.warnings,
  };
}
