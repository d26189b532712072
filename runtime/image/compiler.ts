// Some requirements have no wheel, and must be compiled. AWS's images have a compiler, and ours borrows one to build them.
import { messageOf } from '../../core/base/errors';
import { type InstallLog, run } from '../installing/install';

const PACKAGES = ['build-essential', 'python3-dev'];

function apt(...args: string[]): Promise<string> {
  return run('apt-get', ['--yes', '--no-install-recommends', ...args], { env: { DEBIAN_FRONTEND: 'noninteractive' } });
}

async function installedPackages(): Promise<string[]> {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is dpkg-query's own syntax.
  return (await run('dpkg-query', ['--show', '--showformat', '${binary:Package}\n'])).trim().split('\n');
}

/** Returns the Debian packages that it added. */
async function installCompiler(): Promise<string[]> {
  const before = await installedPackages();
  await apt('update');
  await apt('install', ...PACKAGES);
  return (await installedPackages()).filter((name) => !before.includes(name));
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
    const added = await installCompiler().catch((reason: unknown) => {
      throw new Error(`${messageOf(error)}\nNor could a compiler be installed: ${messageOf(reason)}`, { cause: error });
    });
    await build();
    // apt's own autoremove would keep the compiler, which other packages recommend.
    await apt('purge', ...added);
    await apt('clean');
  }
}
