import { join } from 'node:path';
import { messageOf } from '../../core/base/errors';
import { parseFreeze } from '../../core/python/versions';
import { type InstallLog, run } from './install';
import { type IndexSettings, locateUv, uvVariables } from './uv';

export function interpreterIn(environment: string): string {
  return join(environment, 'bin', 'python');
}

/** Whether uv found that no versions fit. Any other failure may pass, so it must never lead to other versions. */
export function hasNoSolution(error: unknown): boolean {
  return messageOf(error).includes('No solution found');
}

/** uv, at work on one environment. */
export class Installer {
  /** `cwd` is the folder that requirements name their files from. */
  static async open(
    environment: string,
    cwd: string,
    settings: IndexSettings,
    variables: NodeJS.ProcessEnv,
    log: InstallLog,
  ): Promise<Installer> {
    const [uv, usual] = await Promise.all([locateUv(settings, log), uvVariables(settings)]);
    return new Installer(uv, environment, cwd, { ...usual, ...variables }, log);
  }

  private constructor(
    private readonly program: string,
    private readonly environment: string,
    private readonly cwd: string,
    private readonly env: NodeJS.ProcessEnv,
    private readonly log: InstallLog,
  ) {}

  async create(pythonVersion: string): Promise<void> {
    await this.uv('venv', '--no-project', '--relocatable', '--python', pythonVersion, this.environment);
  }

  async pip(command: string, ...args: string[]): Promise<string> {
    try {
      return await this.uv('pip', command, '--python', interpreterIn(this.environment), ...args);
    } catch (error) {
      // PyPI has the same versions. Only its build of 2.7 would lack something that was asked for: code for Blackwell.
      const index = this.env.UV_TORCH_BACKEND;
      if (!index || index === 'cu128' || !/torch/i.test(messageOf(error))) throw error;
      this.log.warn(
        { event: 'install' },
        `PyTorch's own index has no ${index} build within reach; trying the usual one, of several GB`,
      );
      this.env.UV_TORCH_BACKEND = undefined;
      return this.pip(command, ...args);
    }
  }

  /** The version of each package that the environment has. */
  async installed(): Promise<Map<string, string>> {
    return parseFreeze(await this.pip('list', '--format', 'freeze'));
  }

  private uv(...args: string[]): Promise<string> {
    return run(this.program, ['--no-config', ...args], { cwd: this.cwd, env: this.env });
  }
}
