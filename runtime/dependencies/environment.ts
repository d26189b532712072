import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../core/base/errors';
import { quoteAll } from '../../core/base/text';
import { StorageError } from '../../core/files/storage';
import { torchIndexFor } from '../../core/gpu/cuda-builds';
import { frameworkVersionIn, lineOf } from '../../core/python/framework-version';
import { areEquivalentPackages, DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { pinsOf } from '../../core/python/lock';
import { type PythonNeeds, RECIPE, readRecipe } from '../../core/python/needs';
import { packageNameOf } from '../../core/python/requirements';
import { isAtLeast, pinOf } from '../../core/python/versions';
import { variableOf } from '../../core/settings/settings';
import { rethrowIfOutOfDescriptors } from '../base/descriptors';
import { type InstallLog, run } from '../installing/install';
import { hasNoSolution, Installer, interpreterIn } from '../installing/installer';
import { uvVariables } from '../installing/uv';
import { type AddedPackage, additionsFor } from '../resolution/additions';
import { describePlan, needsPlan, type Plan, type PlanTarget, planEnvironment } from '../resolution/plan';
import { NoSolution } from '../resolution/resolver';
import { FROM_NVIDIA, preferredOf } from '../resolution/wishes';
import { addCudaLibraries } from './cuda-libraries';
import { hasMark, markOf } from './offline-check';

/** The settings and the hardware that a Python environment is built for. */
export type EnvironmentTarget = PlanTarget;

/** Matches uv's message for a version that exists, but not for this Python or this platform. */
const IS_FOR_ANOTHER_MACHINE = /(current|requested) Python version|matching (Python \w+|platform) tag/;

const ADDS_INDEX = /^(-i|--(extra-)?index-url)\b/;
const NAMES_SOURCE = /^(-[if]|--((extra-)?index-url|no-index|find-links))\b/;

/**
 * Builds a Python environment. A lock or a plan gives its versions. With neither, it is built in the same order as AWS's
 * containers are: first the frameworks at their default versions, and then the user's requirements, which replace any
 * version that conflicts with them.
 */
export async function createEnvironment(
  directory: string,
  recipe: string,
  target: EnvironmentTarget,
  log: InstallLog,
): Promise<void> {
  const needs = readRecipe(recipe);
  const plan = await planToInstall(needs, target, log);
  const python = target.pythonVersion ?? needs.lock?.python ?? plan?.python ?? DEFAULT_VERSIONS.python;
  const fixed = needs.lock?.pins ?? (plan ? pinsOf(plan.versions) : []);
  const installer = await Installer.open(directory, recipe, target, variablesFor(needs, target, fixed), log);
  await installer.create(python);

  let additions = additionsFor(needs, target);
  const installWith = async (pins: readonly string[], args: readonly string[]) =>
    installer.install(...(await writeConstraints(recipe, pins, additions)), ...args);
  let installAll = () => installWith(fixed, requirementArgs(additions, target, plan));
  if (fixed.length === 0) await installDefaults(installer, additions, needs);
  await installAll().catch(async (error: unknown) => {
    if (!plan || !hasNoSolution(error)) throw error;
    // A requirement that could not be planned conflicts. The installer keeps what is installed wherever that fits.
    log.warn(
      { event: 'install' },
      `some planned versions give way to ${quoteAll([...plan.unplanned, ...plan.fromSource])}`,
    );
    await installWith(fixed, ['--', ...plan.lines]);
    installAll = () => installWith([], requirementArgs(additions, target, plan));
    await installAll();
  });

  // A requirement may have installed another distribution of one of our packages, such as tensorflow beside
  // tensorflow-cpu. The two overwrite each other's files, so both are removed and the user's is reinstalled.
  const names = [...(await installer.installed()).keys()];
  const displaced = additions.filter(({ name }) => names.some((other) => areEquivalentPackages(name, other)));
  if (displaced.length > 0) {
    await installer.pip(
      'uninstall',
      ...names.filter((name) => displaced.some((ours) => ours.name === name || areEquivalentPackages(ours.name, name))),
    );
    additions = additions.filter((addition) => !displaced.includes(addition));
    await installAll();
  }
  const engines = additions.map(({ name }) => name);
  if (target.hasGpu) await addCudaLibraries(installer, engines, target.cudaVersion, log);

  const installed = await installer.installed();
  for (const { name, defaultVersion } of additions) {
    const [version] = installed.get(name)?.split('+') ?? [];
    if (fixed.length === 0 && defaultVersion && version !== defaultVersion)
      log.warn(
        { event: 'install' },
        `${name} is ${version}, since the default ${defaultVersion} does not suit the requirements or Python ${python}`,
      );
  }
  log.info({ event: 'install' }, `the environment has ${[...installed].map((pair) => pair.join('==')).join(', ')}`);
}

/** Returns undefined where nothing dates the archive, or where only building packages from source could satisfy it. */
async function planToInstall(
  needs: PythonNeeds,
  target: EnvironmentTarget,
  log: InstallLog,
): Promise<Plan | undefined> {
  if (!needsPlan(needs, target)) return undefined;
  const plan = await planEnvironment(needs, target, log).catch((error: unknown) => {
    if (error instanceof StorageError) throw error;
    // The indexes that the requirements name may be the only ones that are reachable.
    if (needs.requirements.lines.some((line) => NAMES_SOURCE.test(line))) return new NoSolution(messageOf(error));
    const fix = `To do without release dates, run smserve lock, or set resolveAsOf or ${variableOf('resolveAsOf')} to today.`;
    throw new Error(`${messageOf(error)}\n${fix}`, { cause: error });
  });
  if (plan instanceof NoSolution) {
    log.warn(
      { event: 'install' },
      `trying the default versions, since none of the archive's day were found: ${plan.message}`,
    );
    return undefined;
  }
  for (const warning of plan.warnings) log.warn({ event: 'install' }, warning);
  if (plan.isInferred) log.info({ event: 'install' }, `it gets ${describePlan(plan)}`);
  return plan.isInferred ? plan : undefined;
}

/** Installs the default versions. If one does not exist for this Python, the nearest earlier version is used. */
async function installDefaults(
  installer: Installer,
  additions: readonly AddedPackage[],
  needs: PythonNeeds,
): Promise<void> {
  const install = (operator: string, ...options: string[]) =>
    installer.install(
      ...options,
      'numpy',
      ...additions.flatMap(({ requirement, defaultVersion, isUserConstrained }) =>
        isUserConstrained ? [] : requirement + (defaultVersion ? operator + defaultVersion : ''),
      ),
    );
  // The indexes that the requirements name may be the only ones that are reachable, so they are tried second.
  const sources = needs.requirements.lines.filter((line) => NAMES_SOURCE.test(line));
  const fromAnySource = (operator: string) =>
    install(operator).catch((error: unknown) => {
      if (sources.length === 0 || hasNoSolution(error)) throw error;
      return install(operator, ...sources.flatMap((line) => line.split(/\s+/)));
    });

  for (const operator of ['==', '<=']) {
    try {
      await fromAnySource(operator);
      return;
    } catch (error) {
      if (hasNoSolution(error) && IS_FOR_ANOTHER_MACHINE.test(messageOf(error).replace(/\s+/g, ' '))) continue;
      if (!hasNoSolution(error)) throw error;
      throw new Error(`${messageOf(error)}\nTo take another version than the default, pin it in the requirements.`, {
        cause: error,
      });
    }
  }
}

/**
 * Finds an environment that already has everything that a recipe asks for, without fetching or changing anything.
 * With `isLenient`, the versions that only the archive's files call for may differ.
 */
export async function findSatisfying(
  environments: readonly string[],
  recipe: string,
  target: EnvironmentTarget,
  isLenient: boolean,
): Promise<string | undefined> {
  const mark = await markOf(recipe, target);
  const needs = readRecipe(recipe);
  const additions = additionsFor(needs, target);
  const ofFiles =
    isLenient || target.resolveAsOf === 'today' ? [] : preferredOf(needs, { ...target, compatibleWith: undefined });
  const constraints = await writeConstraints(recipe, needs.lock?.pins ?? ofFiles, additions);
  const options = { cwd: recipe, env: await uvVariables(target) };
  for (const environment of environments) {
    const args = ['pip', 'install', '--check', '--offline', '--python', interpreterIn(environment), ...constraints];
    const wanted = hasMark(environment, mark)
      ? ['--', ...additions.map(({ requirement }) => requirement)]
      : requirementArgs(additions, target);
    const isEnough = await run('uv', [...args, ...wanted], options).then(() => true, rethrowIfOutOfDescriptors);
    if (isEnough) return environment;
  }
  return undefined;
}

/** Writes pins into the recipe's folder as constraints, which bind only what is installed, and returns uv's arguments. */
async function writeConstraints(
  recipe: string,
  pins: readonly string[],
  additions: readonly AddedPackage[],
): Promise<string[]> {
  if (pins.length === 0) return [];
  const ofAdditions = additions.flatMap(({ name, defaultVersion }) => {
    // One lock serves both images, although the CPU's has tensorflow-cpu where the CUDA one has tensorflow.
    const twin = pins.find((pin) => areEquivalentPackages(name, packageNameOf(pin) ?? ''));
    if (pins.some((pin) => packageNameOf(pin) === name)) return [];
    if (twin) return twin.replace(/^[\w.-]+/, name);
    return defaultVersion && FROM_NVIDIA.test(name) ? `${name}<=${defaultVersion}` : [];
  });
  await writeFile(join(recipe, 'pins.txt'), [...pins, ...ofAdditions].join('\n'));
  // An old source package often needs pkg_resources to build, or a Cython from before 3, which came with NumPy 1.25.
  const isOld = pins.some((pin) => pin.startsWith('numpy==') && !isAtLeast(pinOf(pin) ?? '', '1.25'));
  await writeFile(join(recipe, 'build-pins.txt'), `setuptools<82\n${isOld ? 'cython<3' : ''}`);
  return ['--constraint', 'pins.txt', '--build-constraint', 'build-pins.txt'];
}

function requirementArgs(
  additions: readonly AddedPackage[],
  { requirements = [] }: EnvironmentTarget,
  plan?: Plan,
): string[] {
  const files = ['--requirement', RECIPE.requirements, '--constraint', RECIPE.constraints];
  const ours = [...additions.map(({ requirement }) => requirement), ...(plan?.age ? ['setuptools'] : [])];
  return [...files, '--', ...ours, ...requirements];
}

function variablesFor(needs: PythonNeeds, target: EnvironmentTarget, pins: readonly string[]): NodeJS.ProcessEnv {
  // Up to 10.7, TensorRT's package would run pip for its libraries, which under uv puts them in a temporary folder.
  return { NVIDIA_TENSORRT_DISABLE_INTERNAL_PIP: '1', ...indexChoices(needs, target, pins) };
}

/** pip looks in every index for a version that fits, and files that add an index rely on that. */
export function indexStrategyOf({ requirements }: PythonNeeds): NodeJS.ProcessEnv | undefined {
  return requirements.lines.some((line) => ADDS_INDEX.test(line))
    ? { UV_INDEX_STRATEGY: 'unsafe-first-match' }
    : undefined;
}

function indexChoices(needs: PythonNeeds, target: EnvironmentTarget, pins: readonly string[]): NodeJS.ProcessEnv {
  const strategy = indexStrategyOf(needs);
  if (strategy) return strategy;
  if (target.pythonIndexUrl || process.platform !== 'linux' || 'UV_TORCH_BACKEND' in process.env) return {};
  const torch =
    pinOf(lineOf('torch', pins) ?? '') ?? frameworkVersionIn('torch', needs, target) ?? DEFAULT_VERSIONS.torch;
  return { UV_TORCH_BACKEND: target.hasGpu ? torchIndexFor(torch, target.cudaVersion) : 'cpu' };
}
