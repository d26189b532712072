// Chooses an environment's Python and the version of each package, before anything is installed. docs/dependencies.md
// gives the rules.
import { quoteAll } from '../../core/base/text';
import { awsImageNamed } from '../../core/python/aws-images';
import { linesOf, NEEDS_ITS_OWN_TORCH } from '../../core/python/framework-version';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { pinsOf } from '../../core/python/lock';
import type { PythonNeeds } from '../../core/python/needs';
import { packageNameOf } from '../../core/python/requirements';
import { majorOf, pinOf } from '../../core/python/versions';
import type { Settings } from '../../core/settings/settings';
import type { InstallLog } from '../installing/install';
import { type IndexSettings, locateUv, uvVariables } from '../installing/uv';
import type { AddedPackageTarget } from './additions';
import { type Age, ageOf, arePinsTelling, type DatedPin, datePins, daysAfter, NUMPY_2_INTERFACE } from './dating';
import { NoSolution, type Query, Resolver, type Solution } from './resolver';
import { preferredOf, type Wishes, wishesOf } from './wishes';

/** The default comes first. Earlier versions suit old pins, and later ones suit pins that have left it behind. */
const PYTHONS = [DEFAULT_VERSIONS.python, '3.10', '3.9', '3.8', '3.12', '3.13', '3.14', '3.7'];

/** The first torch on PyPI with code for Ampere GPUs is also the last with the internals that older libraries import. */
const OLD_TORCH = { version: '1.13.1', until: '2023-01-01' };

const TORCH_FAMILY = ['torch', 'torchaudio', 'torchtext', 'torchvision'];
const TENSORFLOW_FAMILY = ['tensorflow', 'tensorflow-cpu'];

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
  const resolver = new Resolver(uv, { ...variables, ...(ownIndex && { UV_DEFAULT_INDEX: ownIndex }) }, target.platform);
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

  /** Tries each Python at the archive's date, and then at later ones, since a pin may need what came after it. */
  async search(preferred: readonly string[]): Promise<Plan | NoSolution> {
    const { resolver, wishes, target } = this;
    const pins = await datePins([...wishes.lines, ...preferred], resolver.index);
    const isDatable =
      target.resolveAsOf !== 'today' && (preferred.some(pinOf) || (await arePinsTelling(pins, resolver)));
    const age = await this.ageFor(isDatable ? pins : [], preferred);
    const later =
      age && !target.resolveAsOf
        ? [{ asOf: daysAfter(age.asOf, 365), reason: `${age.reason}, and nothing fits a year earlier` }, undefined]
        : [];
    let failure: NoSolution | undefined;
    for (const each of [age, ...later]) {
      failure = undefined;
      for (const python of this.pythons(isDatable || Boolean(age))) {
        const constraints = [...wishes.constraints, ...preferred];
        const solution = await this.solve(
          { python, lines: wishes.lines, constraints, asOf: each?.asOf },
          isDatable ? pins : [],
        );
        if (!(solution instanceof NoSolution)) {
          const reason = age ? 'no versions of their own day fit together' : 'the package index gives no dates';
          const warnings = isDatable && !each ? [`what is not pinned gets its newest version, because ${reason}`] : [];
          const isInferred = isDatable || Boolean(age) || preferred.length > 0;
          return { ...wishes, ...solution, python, age: each, isInferred, warnings };
        }
        // A conflict is the better explanation, since it holds on every Python.
        if (!solution.isAboutPython || !failure) failure = solution;
        if (!solution.isAboutPython) break;
      }
    }
    return failure as NoSolution;
  }

  private async ageFor(pins: readonly DatedPin[], preferred: readonly string[]): Promise<Age | undefined> {
    const { resolveAsOf } = this.target;
    if (resolveAsOf) return resolveAsOf === 'today' ? undefined : { asOf: resolveAsOf, reason: 'resolveAsOf says so' };
    return ageOf(pins, [...this.wishes.lines, ...preferred], this.needs.hints?.notBefore, this.resolver.index);
  }

  private pythons(mayDiffer: boolean): string[] {
    const { pythonVersion, compatibleWith } = this.target;
    if (pythonVersion || !mayDiffer) return [pythonVersion ?? DEFAULT_VERSIONS.python];
    const ofImage = awsImageNamed(compatibleWith)?.python ?? DEFAULT_VERSIONS.python;
    // uv cannot download 3.7, and 3.8 has wheels for nearly all that it has.
    return [...new Set([...(ofImage === '3.7' ? ['3.8'] : []), ofImage, ...PYTHONS])];
  }

  /**
   * Resolves as of the day, and then again with no date, preferring those versions. The second pass adds torch and
   * TensorFlow unless they are pinned: a later one loads what an earlier one saved, and has code for today's GPUs.
   */
  private async solve(query: Query, pins: readonly DatedPin[]): Promise<Solution | NoSolution> {
    const held = [...query.lines, ...query.constraints]
      .filter((line) => /==|~=|</.test(line))
      .map((line) => packageNameOf(line) ?? '');
    const isTorchFree = !held.some((name) => NEEDS_ITS_OWN_TORCH.test(name));
    const isTensorflowFree = !held.some((name) => TENSORFLOW_FAMILY.includes(name));
    const ignored = [...(isTorchFree ? TORCH_FAMILY : []), ...(isTensorflowFree ? TENSORFLOW_FAMILY : [])];
    // AWS's images always had setuptools, and libraries of that time import its pkg_resources without declaring it.
    const lines = query.asOf ? [...query.lines, 'setuptools'] : query.lines;
    const ofItsDay = await this.resolveOfDay({ ...query, lines, ignored }, pins);
    if (ofItsDay instanceof NoSolution) return ofItsDay;

    const isOld = query.python !== DEFAULT_VERSIONS.python && (query.asOf ?? '9') < OLD_TORCH.until;
    const ceilings = [
      ...(isTorchFree ? [`torch<=${isOld ? OLD_TORCH.version : DEFAULT_VERSIONS.torch}`] : []),
      ...(isTensorflowFree ? TENSORFLOW_FAMILY.map((name) => `${name}<=${DEFAULT_VERSIONS.tensorflow}`) : []),
      ...(query.asOf ? ['setuptools<82'] : []),
    ];
    const needsNumpy1 =
      majorOf(ofItsDay.versions.get('numpy') ?? '2') < 2 || (await this.predatesNumpy2(pins, ofItsDay));
    const numpy = needsNumpy1 ? ['numpy<2'] : query.asOf ? [] : [`numpy<=${DEFAULT_VERSIONS.numpy}`];
    const again = (more: readonly string[]) =>
      this.resolver.resolve({
        ...query,
        lines,
        asOf: undefined,
        constraints: [...query.constraints, ...more],
        preferences: pinsOf(ofItsDay.versions),
      });
    let solution = await again([...ceilings, ...numpy]);
    if (solution instanceof NoSolution) solution = await again(numpy);
    return solution instanceof NoSolution ? again([]) : solution;
  }

  /** A package that the index has no dates for, such as a private one, would look to uv as if it did not exist yet. */
  private async resolveOfDay(query: Query, pins: readonly DatedPin[]): Promise<Solution | NoSolution> {
    const isDated = async (line: string) =>
      !query.asOf || (await this.resolver.index.releasesOf(packageNameOf(line) ?? ''))?.some(({ day }) => day);
    const verdicts = await Promise.all(query.lines.map(isDated));
    const dated = { ...query, lines: query.lines.filter((_line, position) => verdicts[position]) };
    const solution = await this.resolver.resolve(dated);
    if (solution instanceof NoSolution || majorOf(solution.versions.get('numpy') ?? '1') < 2) return solution;
    if (!(await this.predatesNumpy2(pins, solution))) return solution;
    const held = await this.resolver.resolve({ ...dated, constraints: [...query.constraints, 'numpy<2'] });
    return held instanceof NoSolution ? solution : held;
  }

  /** Such a package fails on import under NumPy 2 without declaring it, and a later pin beside it must not hide that. */
  private async predatesNumpy2(pins: readonly DatedPin[], { onNumpy, versions }: Solution): Promise<boolean> {
    const users = pins.filter(({ name }) => onNumpy.includes(name) || (name === 'torch' && versions.has(name)));
    if (users.some(({ day }) => day && day < NUMPY_2_INTERFACE)) return true;
    // With no dates, the sign is a lack of wheels for Python 3.13, which came just after NumPy 2.
    const lines = users.flatMap(({ line, day }) => (day ? [] : line));
    return (
      lines.length > 0 &&
      (await this.resolver.resolve({ python: '3.13', lines, constraints: [] })) instanceof NoSolution
    );
  }
}

/** Says in one sentence which Python an environment gets, and why. */
export function describePlan({ python, age }: Pick<Plan, 'python' | 'age'>): string {
  const versions = age ? `packages as of ${age.asOf}, because ${age.reason}` : 'the newest packages that fit';
  return `Python ${python} and ${versions}`;
}
