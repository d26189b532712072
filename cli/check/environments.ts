// Says which Python and versions each model will get, and finds requirements that cannot be installed.

import { messageOf } from '../../core/base/errors';
import { type Finding, finding } from '../../core/base/findings';
import { quote, quoteAll } from '../../core/base/text';
import { StorageError } from '../../core/files/storage';
import type { ModelDescription } from '../../core/model/description';
import { awsImageNamed } from '../../core/python/aws-images';
import { linesOf } from '../../core/python/framework-version';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { pinsOf } from '../../core/python/lock';
import { type PythonNeeds, recipeTexts } from '../../core/python/needs';
import { packageNameOf } from '../../core/python/requirements';
import { isAtLeast } from '../../core/python/versions';
import { variableOf } from '../../core/settings/settings';
import { OLDEST_PYTHON_FIX } from '../../runtime/installing/installer';
import { additionsFor } from '../../runtime/resolution/additions';
import { describePlan, needsPlan, type Plan, type PlanTarget, planEnvironment } from '../../runtime/resolution/plan';
import { NoSolution } from '../../runtime/resolution/resolver';
import { preferredOf } from '../../runtime/resolution/wishes';
import { STDERR_LOG } from '../shared/install-log';

/** uv's name for the image's platform, which is Debian 12. */
export const IMAGE_PLATFORM = 'x86_64-manylinux_2_36';

/** One Python environment, as `--json` prints it. */
export interface EnvironmentReport {
  readonly models: readonly string[];
  /** It is null where only the package index can tell, and that was not asked. */
  readonly python: string | null;
  readonly asOf: string | null;
  /** A sentence that says which Python and versions it gets, and why. */
  readonly reason: string;
  readonly packages: readonly string[];
}

/** Groups the models that share an environment. */
export function environmentsOf(
  models: readonly ModelDescription[],
): { needs: PythonNeeds; models: ModelDescription[] }[] {
  const groups = new Map<string, { needs: PythonNeeds; models: ModelDescription[] }>();
  for (const model of models) {
    if (!model.python || model.problem) continue;
    const key = JSON.stringify([recipeTexts(model.python), model.python.requirements.local]);
    groups.set(key, { needs: model.python, models: [...(groups.get(key)?.models ?? []), model] });
  }
  return [...groups.values()];
}

/** Asks the package index, unless `isOffline` is set. It downloads no package, and builds none. */
export async function reportEnvironments(
  models: readonly ModelDescription[],
  target: PlanTarget,
  isOffline: boolean,
): Promise<{ reports: EnvironmentReport[]; findings: Finding[] }> {
  const [reports, findings] = [[] as EnvironmentReport[], [] as Finding[]];
  for (const { needs, models: users } of environmentsOf(models)) {
    const lines = linesOf(needs, target);
    const mustAsk = needsPlan(needs, target) || (!needs.lock && lines.length > 0 && !lines.includes('--no-index'));
    const place = { file: needs.requirements.files[0] };
    const plan =
      mustAsk && !isOffline
        ? await planEnvironment(needs, { ...target, platform: IMAGE_PLATFORM }, STDERR_LOG).catch((error: unknown) => {
            const [problem, fix] =
              error instanceof StorageError
                ? [error.problem, error.fix]
                : [messageOf(error).split('\n')[0], 'check again with a network, or give --offline'];
            findings.push(finding('CHECK_SKIPPED', place, `the requirements were not resolved: ${problem}`, fix));
          })
        : undefined;
    if (plan) findings.push(...planFindings(plan, place.file));
    const report = plan && !(plan instanceof NoSolution) ? resolved(plan) : unresolved(needs, target);
    reports.push({ models: users.map(({ name }) => name), ...report });
    if (report.python && !isAtLeast(report.python, '3.8'))
      findings.push(
        finding(
          'VERSION_UNCERTAIN',
          place,
          "this needs Python 3.7, which the image's build cannot download",
          OLDEST_PYTHON_FIX,
        ),
      );
  }
  return { reports, findings };
}

function resolved(plan: Plan): Omit<EnvironmentReport, 'models'> {
  // The GPU libraries are many, and the CPU image has none of them.
  const pins = pinsOf(plan.versions).filter((pin) => !/^(nvidia-|cuda-|triton=)/.test(pin));
  const asked = plan.lines.map(packageNameOf);
  const askedFirst = pins.toSorted(
    (a, b) => Number(asked.includes(packageNameOf(b))) - Number(asked.includes(packageNameOf(a))),
  );
  const packages = [...askedFirst, ...plan.fromSource, ...plan.unplanned];
  return { python: plan.python, asOf: plan.age?.asOf ?? null, reason: describePlan(plan), packages };
}

function unresolved(needs: PythonNeeds, target: PlanTarget): Omit<EnvironmentReport, 'models'> {
  const { lock, lockFile } = needs;
  if (lock) {
    const python = target.pythonVersion ?? lock.python;
    return {
      python,
      asOf: null,
      reason: `Python ${python} and the versions that ${lockFile} fixes`,
      packages: lock.pins,
    };
  }
  const isOpen = needsPlan(needs, target);
  const python =
    target.pythonVersion ?? (isOpen ? awsImageNamed(target.compatibleWith)?.python : DEFAULT_VERSIONS.python);
  const preferred = isOpen ? preferredOf(needs, target) : [];
  const ours = additionsFor(needs, target).map(
    ({ name, requirement, defaultVersion }) =>
      preferred.find((pin) => packageNameOf(pin) === name) ??
      (defaultVersion && !isOpen ? `${name}==${defaultVersion}` : requirement),
  );
  const reason = isOpen
    ? `${python ? `Python ${python}` : 'A Python'} and packages of the day of these pins, which only the package index can tell`
    : `Python ${python} and the default versions, because nothing dates the archive`;
  return { python: python ?? null, asOf: null, reason, packages: [...ours, ...linesOf(needs, target)] };
}

function* planFindings(plan: Plan | NoSolution, file: string | undefined): Generator<Finding> {
  if (plan instanceof NoSolution) {
    // Such a pin is built from source, which works for some packages and fails for most of that age.
    const [cause, severity] = plan.isAboutPython
      ? ['no Python has wheels for these requirements', 'warning' as const]
      : ['these requirements cannot be installed', undefined];
    const fix = plan.isAboutPython
      ? 'choose later versions, or let smserve check --run try to build them'
      : 'change the versions that it names';
    yield finding('REQUIREMENTS_UNRESOLVED', { file }, `${cause}: ${plan.message}`, fix, severity);
    return;
  }
  for (const line of plan.unknown) {
    const fix = `correct the name, or give its private index in ${variableOf('pythonIndexUrl')} and pythonIndexUrl`;
    // The endpoint's props may name an index that this command cannot see.
    const cause = `the package index does not have ${quote(line)}`;
    yield finding('REQUIREMENTS_UNRESOLVED', { file }, cause, fix, 'warning');
  }
  for (const warning of plan.warnings)
    yield finding('VERSION_UNCERTAIN', { file }, warning, 'try it with --run, and pin what it needs');
  if (plan.fromSource.length > 0)
    yield finding(
      'CHECK_SKIPPED',
      { file },
      `there is no wheel of ${quoteAll(plan.fromSource)}, so that is built from source`,
      '--run tries that',
    );
}
