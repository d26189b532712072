import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/base/errors';
import { isDiskFull } from '../../core/files/storage';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { isAtLeast, parseFreeze } from '../../core/python/versions';
import { variableOf } from '../../core/settings/settings';
import { type InstallLog, run, runInstaller } from './install';
import { type IndexSettings, locateUv, uvVariables } from './uv';

/** uv can download no Python before 3.8. */
export const OLDEST_PYTHON_FIX = "give the runtime baseImage: 'python:3.7-slim-bookworm'";

export function interpreterIn(environment: string): string {
  return join(environment, 'bin', 'python');
}

export function sitePackagesIn(environment: string): string {
  const [python = ''] = readdirSync(join(environment, 'lib')).filter((name) => name.startsWith('python'));
  return join(environment, 'lib', python, 'site-packages');
}

/**
 * Checks whether uv found that no versions fit. Other failures may be transient, so they must never change a version.
 */
export function hasNoSolution(error: unknown): boolean {
  return messageOf(error).includes('No solution found');
}

/** Runs uv commands against one Python environment. */
export class Installer {
  /** `cwd` is the folder that relative paths in the requirements start from. */
  static async open(
    environment: string,
    cwd: string,
    settings: IndexSettings,
    variables: NodeJS.ProcessEnv,
    log: InstallLog,
  ): Promise<Installer> {
    const [uv, defaults] = await Promise.all([locateUv(settings, log), uvVariables(settings)]);
    return new Installer(uv, environment, cwd, { ...defaults, ...variables }, log);
  }

  private constructor(
    private readonly program: string,
    private readonly environment: string,
    private readonly cwd: string,
    private readonly env: NodeJS.ProcessEnv,
    private readonly log: InstallLog,
  ) {}

  async create(pythonVersion: string): Promise<void> {
    const args = ['--no-config', 'venv', '--no-project', '--relocatable', '--python', pythonVersion, this.environment];
    // pyenv has a launcher on the PATH for every version that it has installed, which works only if that is selected.
    const selected = pythonVersion === DEFAULT_VERSIONS.python ? {} : { PYENV_VERSION: pythonVersion };
    await run(this.program, args, { cwd: this.cwd, env: { ...this.env, ...selected } }).catch((error: unknown) => {
      const fix = isAtLeast(pythonVersion, '3.8')
        ? `install it, or choose another with pythonVersion or ${variableOf('pythonVersion')}`
        : `install it, and ${OLDEST_PYTHON_FIX}`;
      const cause = `Python ${pythonVersion} is not installed and could not be downloaded`;
      throw new Error(`${cause}; ${fix}\n${messageOf(error)}`, { cause: error });
    });
  }

  /**
   * Installs packages with their bytecode. Workers write none, and in the image may not, so without it a large library
   * would be compiled at every start. uv compiles only what the same call installs.
   */
  install(...args: string[]): Promise<string> {
    return this.pip('install', '--compile-bytecode', ...args);
  }

  async pip(command: string, ...args: string[]): Promise<string> {
    try {
      return await this.uv('pip', command, '--python', interpreterIn(this.environment), ...args);
    } catch (error) {
      // When PyTorch's own index fails, PyPI has the same versions. The exception is cu128, because PyPI's build of 2.7
      // lacks the Blackwell support that this index was chosen for.
      const index = this.env.UV_TORCH_BACKEND;
      if (isDiskFull(error) || !index || index === 'cu128' || !/torch/i.test(messageOf(error))) throw error;
      this.log.warn(
        { event: 'install' },
        `PyTorch's own index has no ${index} build within reach; trying the usual one, of several GB`,
      );
      this.env.UV_TORCH_BACKEND = undefined;
      return this.pip(command, ...args);
    }
  }

  /** Returns the version of each installed package, by name. */
  async installed(): Promise<Map<string, string>> {
    return parseFreeze(await this.pip('list', '--format', 'freeze'));
  }

  private uv(...args: string[]): Promise<string> {
    return runInstaller(this.program, ['--no-config', ...args], { cwd: this.cwd, env: this.env });
  }
}
