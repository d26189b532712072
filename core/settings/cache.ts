import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf, ServingError } from '../base/errors';
import { readSetting, variableOf } from './settings';

/** Creates and returns one subfolder of the cache, which holds only what can be downloaded or built again. */
export function cacheDirectory(area: string): string {
  const chosen = readSetting('cacheDirectory', process.env);
  try {
    if (chosen) return writable(resolve(chosen, area));
    try {
      return writable(join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'smserve', area));
    } catch {
      // Build agents and containers often have a read-only home.
      return writable(join(privateTemporaryDirectory(), area));
    }
  } catch (error) {
    throw new ServingError(
      'SETTING_INVALID',
      `cannot write to the cache (${messageOf(error)}); set ${variableOf('cacheDirectory')} to a writable folder`,
      { cause: error },
    );
  }
}

function writable(directory: string): string {
  mkdirSync(directory, { recursive: true });
  accessSync(directory, constants.W_OK);
  return directory;
}

/** The cache holds code that we run, so one that another user planted in the shared folder is refused. */
function privateTemporaryDirectory(): string {
  const user = process.getuid?.();
  const directory = join(tmpdir(), `smserve-cache-${user ?? 'user'}`);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  if (user !== undefined && statSync(directory).uid !== user) throw new Error(`${directory} belongs to another user`);
  return directory;
}
