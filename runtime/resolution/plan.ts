// Chooses an environment's Python and the version of each package, before anything is installed. docs/dependencies.md
// gives the rules.
import { quoteAll } from '../../core/base/text';
import { awsImageNamed } from '../../core/python/aws-images';
import { linesOf } from '../../core/python/framework-version';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { pythonsFor } from '../../core/python/markers';
import type { PythonNeeds } from '../../core/python/needs';
import { pinOf } from '../../core/python/versions';
import type { Settings } from '../../core/settings/settings';
import type { InstallLog } from '../installing/install';
import { builtInIndexOf, type IndexSettings, locateUv, uvVariables } from '../installing/uv';
import type { AddedPackageTarget } from './additions';
import { type Age, ageOf, arePinsTelling, type DatedPin, datePins, daysAfter } from './dating';
import { NoSolution, Resolver, type Solution } from './resolver';
import { solve } from './solve';
import { preferredOf, type Wishes, wishesOf } from './wishes';

/** The default comes first. Earlier versions suit old pins, and later ones suit pins that have left it behind. */
const PYTHONS = [DEFAULT_VERSIONS.python, '3.10', '3.9', '3.8', '3.12', '3.13', '3.14', '3.7'];

export interface PlanTarget extends AddedPackageTarget, IndexSettings, Pick<Settings, 'pythonVersion' | 'resolveAsOf'> {
  /** uv's name for the machine to plan for, where that is not this one. */
  readonly platform?: string;
}

export interface Plan
  extends Pick<Solution, 'versions' | 'fromSource'>,
    Pick<Wishes, 'lines' | 'unplanned' | 'unknown'> {
  readonly python: string;
  readonly age?: Age;
  /** False where the result is only the defaults and the user's requirements, which the installer finds by itself. */
  readonly isInferred: boolean;
  /** Each way in which it departs from what the archive calls for. */
  readonly warnings: readonly string[];
}

/** Whether a plan could differ from the defaults. Any other environment is installed without asking an index first. */
export function needsPlan(needs: PythonNeeds, target: PlanTarget): boolean {
  const lines = linesOf(needs, target);
  if (needs.lock || target.resolveAsOf === 'today' || lines.includes('--no-index')) return false;
  const hasPins = lines.some(pinOf) || Object.keys(target.frameworkVersions ?? {}).length > 0;
  return hasPins || Boolean(target.resolveAsOf) || preferredOf(needs, target).length > 0;
}

export async function planEnvironment(
  needs: PythonNeeds,
  target: PlanTarget,
  log: InstallLog,
): Promise<Plan | NoSolution> {
  const [uv, variables] = await Promise.all([locateUv(target, log), uvVariables(target)]);
  const [ownIndex] = needs.requirements.lines.flatMap((line) => /^(?:-i|--index-url)[\s=]*(\S+)/.exec(line)?.[1] ?? []);
  const index = ownIndex ?? variables.UV_DEFAULT_INDEX ?? variables.UV_INDEX_URL ?? (await builtInIndexOf(uv));
  const resolver = new Resolver(uv, { ...variables, UV_DEFAULT_INDEX: index }, target.platform);
  const wishes = await wishesOf(needs, target, resolver.index);
  const planner = new Planner(resolver, wishes, needs, target);
  const preferred = target.resolveAsOf === 'today' ? [] : wishes.preferred;
  const whole = await planner.search(preferred);
  if (!(whole instanceof NoSolution) || preferred.length === 0) return whole;

  // The user's requirements win, and as many of the preferred versions as fit beside them are kept.
  let best = await planner.search([]);
  if (best instanceof NoSolution) return best;
  const kept: string[] = [];
  for (const pin of preferred) {
    const plan = await planner.search([...kept, pin]);
    if (plan instanceof NoSolution) continue;
    kept.push(pin);
    best = plan;
  }
  const dropped = `${quoteAll(preferred.filter((pin) => !kept.includes(pin)))} would suit the archive, but cannot be installed: ${whole.message}`;
  return { ...best, warnings: [...best.warnings, dropped] };
}

class Planner {
  constructor(
    private readonly resolver: Resolver,
    private readonly wishes: Wishes,
    private readonly needs: PythonNeeds,
    private readonly target: PlanTarget,
  ) {}

  /** Keeps to the defaults unless the archive calls for something else, or cannot be installed with them. */
  async search(preferred: readonly string[]): Promise<Plan | NoSolution> {
    const { resolver, wishes, target } = this;
    const pins = await datePins([...wishes.lines, ...preferred], resolver.index);
    const defaults = () => this.firstPlan([target.pythonVersion ?? DEFAULT_VERSIONS.python], undefined, [], preferred);
    if (target.resolveAsOf === 'today') return defaults();
    const isCalledFor = target.resolveAsOf || preferred.some(pinOf) || !this.pythons.includes(DEFAULT_VERSIONS.python);
    if (!isCalledFor && !(await arePinsTelling(pins, resolver))) {
      const plan = await defaults();
      if (!(plan instanceof NoSolution)) return { ...plan, isInferred: preferred.length > 0 };
      if (!plan.isAboutPython) return plan;
    }

    const pythons = target.pythonVersion ? [target.pythonVersion] : this.pythons;
    const at = (age?: Age) => this.firstPlan(pythons, age, pins, preferred);
    if (target.resolveAsOf) return at({ asOf: target.resolveAsOf, reason: 'resolveAsOf says so' });
    const age = await ageOf(pins, [...wishes.lines, ...preferred], this.needs.hints?.notBefore, resolver.index);
    // A pin may need something that came after it.
    for (const each of age
      ? [age, { asOf: daysAfter(age.asOf, 365), reason: `${age.reason}, and nothing fits a year earlier` }]
      : []) {
      const plan = await at(each);
      if (!(plan instanceof NoSolution)) return plan;
    }
    const plan = await at();
    const reason = age ? 'no versions of their own day fit together' : 'the package index gives no dates';
    const warnings = pins.length > 0 ? [`what is not pinned gets its newest version, because ${reason}`] : [];
    return plan instanceof NoSolution ? plan : { ...plan, warnings };
  }

  /** The versions of Python to try, in order. */
  private get pythons(): string[] {
    const ofImage = awsImageNamed(this.target.compatibleWith)?.python ?? DEFAULT_VERSIONS.python;
    // uv cannot download 3.7, and 3.8 has wheels for nearly all that it has.
    const all = [...new Set([...(ofImage === '3.7' ? ['3.8'] : []), ofImage, ...PYTHONS])];
    return pythonsFor(
      this.needs.requirements.lines.filter((line) => !line.startsWith('-')),
      all,
    );
  }

  private async firstPlan(
    pythons: readonly string[],
    age: Age | undefined,
    pins: readonly DatedPin[],
    preferred: readonly string[],
  ): Promise<Plan | NoSolution> {
    const { lines, constraints, unplanned, unknown } = this.wishes;
    const failures: NoSolution[] = [];
    for (const python of pythons) {
      const query = { python, lines, constraints: [...constraints, ...preferred], asOf: age?.asOf };
      const solution = await solve(this.resolver, query, pins);
      if (!(solution instanceof NoSolution))
        return { ...solution, lines, unplanned, unknown, python, age, isInferred: true, warnings: [] };
      // A conflict holds on every Python, and is the better explanation.
      if (!solution.isAboutPython) return solution;
      failures.push(solution);
    }
    return failures[0] as NoSolution;
  }
}

/** Says in one sentence which Python an environment gets, and why. */
export function describePlan({ python, age }: Pick<Plan, 'python' | 'age'>): string {
  const versions = age ? `packages as of ${age.asOf}, because ${age.reason}` : 'the newest packages that fit';
  return `Python ${python} and ${versions}`;
}
