// Some requirements have no wheel, and must be compiled. AWS's images have a compiler, and ours borrows one to build them.
import { messageOf } from '../../core/base/errors';
import { type InstallLog, run } from '../installing/install';

const PACKAGES = ['build-essential', 'python3-dev'];

function apt(...args: string[]): Promise<string> {
  return run('apt-get', ['--yes', '--no-install-recommends', ...args], { env: { DEBIAN_FRONTEND: 'noninteractive' } });
}

/** Runs `build`. If a package fails to build and there is no compiler, it runs once more with one, which is then removed. */
export async function withCompilerIfNeeded(build: () => Promise<void>, log: InstallLog): Promise<void> {
  try {
    await build();
  } catch (error) {
    if (
      !/Failed to (download and )?build/.test(messageOf(error)) ||
      (await run('c++', ['--version']).catch(() => false))
    )
      throw error;
    log.info({}, `A package must be compiled, so installing ${PACKAGES.join(' and ')} for this step`);
    await apt('update')
      .then(() => apt('install', ...PACKAGES))
      .catch((reason: unknown) => {
        throw new Error(`${messageOf(error)}\nNor could a compiler be installed: ${messageOf(reason)}`, {
          cause: error,
        });
      });
    await build();
    await apt('purge', '--auto-remove', ...PACKAGES);
    await apt('clean');
  }
}
