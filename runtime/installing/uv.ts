import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/base/errors';
import { isDiskFull } from '../../core/files/storage';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { cacheDirectory } from '../../core/settings/cache';
import type { Settings } from '../../core/settings/settings';
import { rethrowIfOutOfDescriptors } from '../base/descriptors';
import { type InstallLog, installOnce, run, runInstaller } from './install';

export type IndexSettings = Pick<Settings, 'pythonIndexUrl' | 'pythonIndexCredentials'>;

/** Maps pip's settings to uv's variables. uv ignores pip's config, which is often all that a corporate machine has. */
const PIP_SETTINGS = {
  'index-url': 'UV_DEFAULT_INDEX',
  'extra-index-url': 'UV_EXTRA_INDEX_URL',
  'find-links': 'UV_FIND_LINKS',
  'trusted-host': 'UV_INSECURE_HOST',
};

/** Returns the uv on the PATH, or else installs one into the cache with pip. */
export async function locateUv(settings: IndexSettings, log: InstallLog): Promise<string> {
  if (await run('uv', ['--version']).catch(rethrowIfOutOfDescriptors)) return 'uv';
  const wanted = `uv==${DEFAULT_VERSIONS.uv}`;
  const fill = async (partial: string) => {
    await runInstaller('python3', ['-m', 'venv', partial]).catch((error: unknown) => {
      throw new Error(`install uv, or Python 3 with its venv module (${messageOf(error)})`, { cause: error });
    });
    // uv is a native program, so it runs beside an older Python than its package asks for.
    const flags = ['--disable-pip-version-check', '--ignore-requires-python'];
    const install = (env?: NodeJS.ProcessEnv) =>
      runInstaller(join(partial, 'bin', 'python'), ['-m', 'pip', 'install', ...flags, wanted], { env });
    // A private index may be the only one that is reachable, or may hold only private packages, so both are tried.
    await (settings.pythonIndexUrl
      ? install({ PIP_INDEX_URL: withCredentials(settings) }).catch((error: unknown) =>
          isDiskFull(error) ? Promise.reject(error) : install(),
        )
      : install());
  };
  return join(await installOnce({ area: 'tools', label: 'uv', identity: wanted, fill }, log), 'bin', 'uv');
}

/**
 * Returns uv's settings as environment variables, because an older uv ignores unknown variables but not unknown flags.
 */
export async function uvVariables(settings: IndexSettings): Promise<NodeJS.ProcessEnv> {
  const [username, password] = splitCredentials(settings);
  return {
    UV_CACHE_DIR: cacheDirectory('uv'),
    UV_SYSTEM_CERTS: 'true',
    UV_HTTP_TIMEOUT: '300',
    ...(await pipSettings()),
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith('UV_'))),
    // The private index is searched first, and a package that it has is never taken from the public one.
    ...(settings.pythonIndexUrl && { UV_INDEX: `private=${settings.pythonIndexUrl}` }),
    ...(username && { UV_INDEX_PRIVATE_USERNAME: username, UV_INDEX_PRIVATE_PASSWORD: password }),
    NO_COLOR: '1',
  };
}

/** The index that uv asks when no setting names one. */
export async function builtInIndexOf(uv: string): Promise<string | undefined> {
  const flags = ['--offline', '--no-cache', '--python', '3', '--emit-index-url'];
  const listing = await run(uv, ['--no-config', 'pip', 'compile', ...flags, '-']);
  return /^--index-url (\S+)/m.exec(listing)?.[1];
}

function splitCredentials({ pythonIndexCredentials = '' }: IndexSettings): [username: string, password: string] {
  const [username = '', ...rest] = pythonIndexCredentials.split(':');
  return [username, rest.join(':')];
}

function withCredentials(settings: IndexSettings): string {
  const url = new URL(settings.pythonIndexUrl ?? '');
  const [username, password] = splitCredentials(settings).map(encodeURIComponent);
  return Object.assign(url, { username, password }).href;
}

async function pipSettings(): Promise<NodeJS.ProcessEnv> {
  const listing = await run('python3', ['-m', 'pip', 'config', 'list']).catch(() => '');
  const entries = Object.entries(PIP_SETTINGS).flatMap(([key, variable]) => {
    const written =
      process.env[`PIP_${key.toUpperCase().replaceAll('-', '_')}`] ??
      [...listing.matchAll(new RegExp(`^(?:global|install)\\.${key}='(.*)'$`, 'gm'))].at(-1)?.[1];
    // pip skips a folder that does not exist, whereas uv would fail on it.
    const values = written?.split(/\s|\\n/).filter((value) => value && (!value.startsWith('/') || existsSync(value)));
    return values?.length ? [[variable, values.join(key === 'find-links' ? ',' : ' ')]] : [];
  });
  return Object.fromEntries(entries);
}
