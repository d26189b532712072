import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/errors';
import { areTwins, DEFAULT_VERSIONS, isFramework, requirementFor } from '../../core/python/frameworks';
import { RECIPE } from '../../core/python/needs';
import { packageNameOf } from '../../core/python/requirements';
import type { Settings } from '../../core/settings';
import { type InstallLog, run } from './install';
import { type IndexSettings, locateUv, uvVariables } from './uv';

/** What an environment is made for. */
export interface EnvironmentTarget
  extends IndexSettings,
    Pick<Settings, 'pythonVersion' | 'cudaVersion' | 'frameworkVersions' | 'requirements'> {
  readonly hasGpu: boolean;
}

/** One of the packages that we add for a model. */
interface Addition {
  readonly name: string;
  /** With a version only if the user chose one. */
  readonly requirement: string;
  /** With our default version, or undefined where the user's requirements are about to choose another. */
  readonly pinned?: string;
}

const HOLDS_BACK = /==|~=|<|@|\.whl/;
const NEEDS_ITS_OWN_TORCH = /^(torch|torchvision|torchaudio|torchtext|xformers)$/;

export function interpreterIn(environment: string): string {
  return join(environment, 'bin', 'python');
}

/**
 * Makes an environment from a recipe, in the order of AWS's containers: first the frameworks at their pinned versions,
 * and then the user's requirements, which keep what suits them and replace what does not.
 */
export async function createEnvironment(
  directory: string,
  recipe: string,
  target: EnvironmentTarget,
  log: InstallLog,
): Promise<void> {
  const [uv, variables] = await Promise.all([locateUv(target, log), uvVariables(target)]);
  const lines = linesOf(recipe, target);
  const env: NodeJS.ProcessEnv = { ...variables, ...indexChoices(lines, target) };
  const runUv = (...args: string[]) => run(uv, ['--no-config', ...args], { cwd: recipe, env });
  const pip = async (command: string, ...args: string[]): Promise<string> => {
    try {
      return await runUv('pip', command, '--python', interpreterIn(directory), ...args);
    } catch (error) {
      if (!env.UV_TORCH_BACKEND || !/torch/i.test(messageOf(error))) throw error;
      log.warn(
        { event: 'install' },
        `PyTorch's own index has no ${env.UV_TORCH_BACKEND} build within reach; trying the usual one, of several GB`,
      );
      env.UV_TORCH_BACKEND = undefined;
      return pip(command, ...args);
    }
  };

  const venv = (python: string) => runUv('venv', '--no-project', '--relocatable', '--python', python, directory);
  await venv(target.pythonVersion ?? DEFAULT_VERSIONS.python).catch((error: unknown) => {
    if (target.pythonVersion) throw error;
    log.warn(
      { event: 'install' },
      `Python ${DEFAULT_VERSIONS.python}, which the image has, cannot be had here; using python3`,
    );
    return venv('python3');
  });

  let additions = additionsFor(recipe, target);
  await pip('install', 'numpy', ...additions.flatMap(({ pinned }) => pinned ?? [])).catch((error: unknown) => {
    // Such as on another Python. The next step takes versions that exist, or says why there are none.
    if (!/No solution found|Failed to (fetch|build)/.test(messageOf(error))) throw error;
  });
  const installAll = () => pip('install', '--compile-bytecode', ...wanted(additions, target));
  await installAll();

  // A requirement may have brought a twin of one of ours, such as tensorflow beside tensorflow-cpu, over the same files.
  const installed = async () => (await pip('list', '--format', 'freeze')).trim().split('\n');
  const names = (await installed()).flatMap((line) => packageNameOf(line) ?? []);
  const displaced = additions.filter(({ name }) => names.some((other) => areTwins(name, other)));
  if (displaced.length > 0) {
    await pip(
      'uninstall',
      ...names.filter((name) => displaced.some((ours) => ours.name === name || areTwins(ours.name, name))),
    );
    additions = additions.filter((addition) => !displaced.includes(addition));
    await installAll();
  }
  log.info({ event: 'install' }, `the environment has ${(await installed()).join(', ')}`);
}

/** Whether an environment already has all that a recipe asks for. Nothing is fetched or changed. */
export async function satisfies(environment: string, recipe: string, target: EnvironmentTarget): Promise<boolean> {
  const args = ['pip', 'install', '--check', '--offline', '--python', interpreterIn(environment)];
  const options = { cwd: recipe, env: await uvVariables(target) };
  return run('uv', [...args, ...wanted(additionsFor(recipe, target), target)], options).then(
    () => true,
    () => false,
  );
}

function readLines(recipe: string, file: string): string[] {
  return readFileSync(join(recipe, file), 'utf8').split('\n').filter(Boolean);
}

function linesOf(recipe: string, { requirements = [] }: EnvironmentTarget): string[] {
  return [...readLines(recipe, RECIPE.requirements), ...requirements];
}

function wanted(additions: readonly Addition[], { requirements = [] }: EnvironmentTarget): string[] {
  const files = ['--requirement', RECIPE.requirements, '--constraint', RECIPE.constraints];
  return [...files, '--', ...additions.map(({ requirement }) => requirement), ...requirements];
}

function additionsFor(recipe: string, target: EnvironmentTarget): Addition[] {
  const lines = linesOf(recipe, target);
  const named = lines.flatMap((line) => packageNameOf(line) ?? []);
  const held = [...lines, ...readLines(recipe, RECIPE.constraints)]
    .filter((line) => HOLDS_BACK.test(line))
    .flatMap((line) => packageNameOf(line) ?? []);
  const torchIsHeld = held.some((name) => NEEDS_ITS_OWN_TORCH.test(name));

  return readLines(recipe, RECIPE.packages).flatMap((key): Addition[] => {
    const plain = requirementFor(key, target);
    const name = packageNameOf(plain) ?? plain;
    const twin = named.find((other) => areTwins(name, other));
    const chosen = isFramework(key) ? target.frameworkVersions?.[key] : undefined;
    if (twin) return chosen ? [{ name: twin, requirement: `${twin}==${chosen}` }] : [];
    if (chosen) return [{ name, requirement: `${plain}==${chosen}`, pinned: `${plain}==${chosen}` }];
    if (held.includes(name) || (torchIsHeld && /torch|captum/.test(name))) return [{ name, requirement: plain }];
    const version = isFramework(key) || key === 'numpy' ? DEFAULT_VERSIONS[key] : undefined;
    return [{ name, requirement: plain, pinned: version ? `${plain}==${version}` : plain }];
  });
}

function indexChoices(lines: readonly string[], target: EnvironmentTarget): NodeJS.ProcessEnv {
  // pip looks in every index for a version that fits, and files that add an index rely on that.
  if (lines.some((line) => /^(-i|--(extra-)?index-url)\b/.test(line)))
    return { UV_INDEX_STRATEGY: 'unsafe-first-match' };
  if (target.pythonIndexUrl || process.platform !== 'linux' || 'UV_TORCH_BACKEND' in process.env) return {};
  // The public index has only the build for CUDA 13.
  const [major, minor] = target.cudaVersion.split('.');
  return { UV_TORCH_BACKEND: !target.hasGpu ? 'cpu' : major === '12' ? `cu12${minor}` : undefined };
}
