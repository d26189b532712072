import { existsSync, readdirSync, statSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { messageOf, ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { withTemporaryFolder } from '../../core/files/temporary';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { type PythonNeeds, recipeId, writeRecipe } from '../../core/python/needs';
import { cacheStorage } from '../../core/settings/cache';
import { ENVIRONMENTS_FOLDER, readImageSettings } from '../../core/settings/image-settings';
import { type Settings, variableOf } from '../../core/settings/settings';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import { rethrowIfOutOfDescriptors } from '../base/descriptors';
import type { Logger } from '../base/logger';
import { installOnce, run } from '../installing/install';
import { interpreterIn } from '../installing/installer';
import { withRepairedUvCache } from '../installing/wheel-records';
import { needsPlan } from '../resolution/plan';
import { preferredOf } from '../resolution/wishes';
import { cudaVariablesOfEnvironment } from './cuda-libraries';
import { createEnvironment, type EnvironmentTarget, findSatisfying } from './environment';

const BAKED = join(BUNDLE_DIRECTORY, ENVIRONMENTS_FOLDER);

const PROBE = `
import importlib.util, json, sys
print(json.dumps({"executable": sys.executable, "version": sys.version_info[:2], "hasNumpy": bool(importlib.util.find_spec("numpy"))}))
`;

interface Interpreter {
  readonly executable: string;
  readonly version: readonly [number, number];
  readonly hasNumpy: boolean;
}

export interface Python {
  readonly executable: string;
  readonly variables?: NodeJS.ProcessEnv;
}

type Target = EnvironmentTarget & Pick<Settings, 'python'>;

const probed = new Map<string, Promise<Interpreter>>();
const satisfying = new Map<string, Promise<string | undefined>>();

/**
 * Finds the Python interpreter for a model. In order of preference: the one that the user named, an environment built
 * into the image, `python3` if only NumPy is needed, and a new environment in the cache.
 */
export async function locatePython(needs: PythonNeeds, root: string, target: Target, log: Logger): Promise<Python> {
  if (target.python) return activated(await chosenInterpreter(target.python));

  const id = await recipeId(needs, root);
  const findBaked = (isLenient: boolean) => {
    const environments = readdirSync(BAKED).map((name) => join(BAKED, name));
    return withRecipe(needs, root, (recipe) => findSatisfying(environments, recipe, target, isLenient));
  };
  if (existsSync(join(BAKED, id))) return activatedWithCuda(join(BAKED, id));
  // The image was built without this archive, but one of its environments may satisfy the requirements anyway.
  if (existsSync(BAKED) && !satisfying.has(id)) satisfying.set(id, findBaked(false));
  const baked = await satisfying.get(id)?.catch((error: unknown) => {
    satisfying.delete(id);
    throw error;
  });
  if (baked) return activatedWithCuda(baked);

  const { pythonVersion, requirements, frameworkVersions, pythonIndexUrl, cudaVersion, hasGpu } = target;
  const isPlanned = needsPlan(needs, target);
  const needsOnlyNumpy = needs.packages.length + needs.requirements.lines.length === 1 && !requirements;
  if (needsOnlyNumpy && !pythonVersion && !isPlanned && !needs.lock) {
    const base = await probe('python3').catch(rethrowIfOutOfDescriptors);
    if (base?.hasNumpy) return { executable: base.executable };
  }
  const directory = await installOnce(
    {
      area: 'python',
      label: [...needs.packages, ...needs.requirements.files].join(', '),
      identity: [
        id,
        DEFAULT_VERSIONS,
        pythonVersion,
        requirements,
        frameworkVersions,
        pythonIndexUrl,
        cudaVersion,
        hasGpu,
        isPlanned && [target.compatibleWith, target.resolveAsOf],
      ],
      fill: (partial) =>
        withRepairedUvCache(() => withRecipe(needs, root, (recipe) => createEnvironment(partial, recipe, target, log))),
      // The interpreter is a link, and what it leads to may have been uninstalled.
      isUsable: (environment) => existsSync(interpreterIn(environment)),
    },
    log,
  ).catch(async (error: unknown) => {
    if (!readImageSettings(BUNDLE_DIRECTORY)) throw error;
    const advice =
      "To have it in the image, name it in the runtime's compatibleWith, or its backends and requirements.";
    const nearest = needs.hints && existsSync(BAKED) ? await findBaked(true) : undefined;
    if (nearest) {
      const wanted = preferredOf(needs, target).join(', ');
      log.warn(
        { event: 'install' },
        `using the image's versions, since ${wanted} could not be installed. ${advice}\n${messageOf(error)}`,
      );
      satisfying.set(id, Promise.resolve(nearest));
      return nearest;
    }
    throw new ServingError('INSTALL_FAILED', `${messageOf(error)}\n${advice}`, { cause: error });
  });
  return activatedWithCuda(directory);
}

/** Writes the recipe into a temporary folder, which exists until `work` finishes. */
export async function withRecipe<T>(
  needs: PythonNeeds,
  root: string,
  work: (recipe: string) => Promise<T>,
): Promise<T> {
  return withTemporaryFolder(cacheStorage('recipes'), (recipe) =>
    writeRecipe(needs, root, recipe).then(() => work(recipe)),
  );
}

/** Puts the interpreter's folder on the PATH, because models run the programs of their packages by name. */
function activated(executable: string): Python {
  return { executable, variables: { PATH: [dirname(executable), process.env.PATH].filter(Boolean).join(delimiter) } };
}

function activatedWithCuda(environment: string): Python {
  const { executable, variables } = activated(interpreterIn(environment));
  return { executable, variables: { ...variables, ...cudaVariablesOfEnvironment(environment) } };
}

async function chosenInterpreter(chosen: string): Promise<string> {
  const isFolder = chosen.includes('/') && statSync(chosen, { throwIfNoEntry: false })?.isDirectory();
  const { executable, hasNumpy } = await probe(isFolder ? interpreterIn(chosen) : chosen);
  if (hasNumpy) return executable;
  throw new ServingError(
    'SETTING_INVALID',
    `${variableOf('python')} names ${quote(chosen)}, which has no NumPy; install it there`,
  );
}

function probe(command: string): Promise<Interpreter> {
  const interpreter = probed.get(command) ?? inspect(command);
  probed.set(command, interpreter);
  interpreter.catch(() => probed.delete(command));
  return interpreter;
}

async function inspect(command: string): Promise<Interpreter> {
  const unusable = (reason: string, options?: ErrorOptions) =>
    new ServingError(
      'INSTALL_FAILED',
      `Python models need Python 3.7 or later, but ${reason}; install one, or set ${variableOf('python')} to one`,
      options,
    );
  const output = await run(command, ['-c', PROBE]).catch((error: unknown) => {
    rethrowIfOutOfDescriptors(error);
    throw unusable(messageOf(error), { cause: error });
  });
  const interpreter: Interpreter = JSON.parse(output.trim().split('\n').at(-1) ?? '');
  if (interpreter.version[1] < 7) throw unusable(`${command} is ${interpreter.version.join('.')}`);
  return interpreter;
}
