import { messageOf } from '../../core/base/errors';
import { torchIndexFor } from '../../core/gpu/cuda-builds';
import { frameworkVersionIn } from '../../core/python/framework-version';
import { areEquivalentPackages, DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { type PythonNeeds, RECIPE, readRecipe } from '../../core/python/needs';
import { type Settings, variableOf } from '../../core/settings/settings';
import { type AddedPackage, additionsFor } from './additions';
import { addCudaLibraries } from './cuda-libraries';
import { type InstallLog, run } from './install';
import { hasNoSolution, Installer, interpreterIn } from './installer';
import { type IndexSettings, uvVariables } from './uv';

/** The settings and the hardware that a Python environment is built for. */
export interface EnvironmentTarget
  extends IndexSettings,
    Pick<Settings, 'pythonVersion' | 'cudaVersion' | 'frameworkVersions' | 'requirements'> {
  readonly hasGpu: boolean;
}

/** Matches uv's message for a version that exists, but not for this Python or this platform. */
const IS_FOR_ANOTHER_MACHINE = /(current|requested) Python version|matching (Python \w+|platform) tag/;

const ADDS_INDEX = /^(-i|--(extra-)?index-url)\b/;
const NAMES_SOURCE = /^(-[if]|--((extra-)?index-url|no-index|find-links))\b/;

/**
 * Builds a Python environment in the same order as AWS's containers do: first the frameworks at their default versions,
 * and then the user's requirements, which replace any version that conflicts with them.
 */
export async function createEnvironment(
  directory: string,
  recipe: string,
  target: EnvironmentTarget,
  log: InstallLog,
): Promise<void> {
  const needs = readRecipe(recipe);
  const installer = await Installer.open(directory, recipe, target, variablesFor(needs, target), log);
  const python = target.pythonVersion ?? DEFAULT_VERSIONS.python;
  await installer.create(python).catch((error: unknown) => {
    throw new Error(
      `Python ${python} is not installed and could not be downloaded; install it, or choose another with pythonVersion or ${variableOf('pythonVersion')}\n${messageOf(error)}`,
      { cause: error },
    );
  });

  let additions = additionsFor(needs, target);
  await installDefaults(installer, additions, needs);
  const installAll = () => installer.pip('install', '--compile-bytecode', ...requirementArgs(additions, target));
  await installAll();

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
    if (defaultVersion && version !== defaultVersion)
      log.warn(
        { event: 'install' },
        `${name} is ${version}, since the default ${defaultVersion} does not suit the requirements or Python ${python}`,
      );
  }
  log.info({ event: 'install' }, `the environment has ${[...installed].map((pair) => pair.join('==')).join(', ')}`);
}

/** Installs the default versions. If one does not exist for this Python, the nearest earlier version is used. */
async function installDefaults(
  installer: Installer,
  additions: readonly AddedPackage[],
  needs: PythonNeeds,
): Promise<void> {
  const install = (operator: string, ...options: string[]) =>
    installer.pip(
      'install',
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
 * Checks whether an environment already has everything that a recipe asks for, without fetching or changing anything.
 */
export async function satisfies(environment: string, recipe: string, target: EnvironmentTarget): Promise<boolean> {
  const args = ['pip', 'install', '--check', '--offline', '--python', interpreterIn(environment)];
  const options = { cwd: recipe, env: await uvVariables(target) };
  return run('uv', [...args, ...requirementArgs(additionsFor(readRecipe(recipe), target), target)], options).then(
    () => true,
    () => false,
  );
}

function requirementArgs(additions: readonly AddedPackage[], { requirements = [] }: EnvironmentTarget): string[] {
  const files = ['--requirement', RECIPE.requirements, '--constraint', RECIPE.constraints];
  return [...files, '--', ...additions.map(({ requirement }) => requirement), ...requirements];
}

function variablesFor(needs: PythonNeeds, target: EnvironmentTarget): NodeJS.ProcessEnv {
  // Up to 10.7, TensorRT's package would run pip for its libraries, which under uv puts them in a temporary folder.
  return { NVIDIA_TENSORRT_DISABLE_INTERNAL_PIP: '1', ...indexChoices(needs, target) };
}

function indexChoices(needs: PythonNeeds, target: EnvironmentTarget): NodeJS.ProcessEnv {
  // pip looks in every index for a version that fits, and files that add an index rely on that.
  if (needs.requirements.lines.some((line) => ADDS_INDEX.test(line)))
    return { UV_INDEX_STRATEGY: 'unsafe-first-match' };
  if (target.pythonIndexUrl || process.platform !== 'linux' || 'UV_TORCH_BACKEND' in process.env) return {};
  const torch = frameworkVersionIn('torch', needs, target) ?? DEFAULT_VERSIONS.torch;
  return { UV_TORCH_BACKEND: target.hasGpu ? torchIndexFor(torch, target.cudaVersion) : 'cpu' };
}
