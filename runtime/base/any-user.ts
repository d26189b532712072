// A serverless endpoint runs the image as a user that has no account and no home, and may write only to /tmp.
import { accessSync, constants } from 'node:fs';
import { userInfo } from 'node:os';
import { cacheDirectoryToRead } from '../../core/settings/cache';
import { BUNDLE_DIRECTORY } from './bundle';

/** Points the variables that name a folder to write in at the cache, where this user may not write to the usual one. */
export function suitEnvironmentToUser(environment: NodeJS.ProcessEnv): void {
  // Libraries keep their caches under the home folder, and some fail as they are imported if they cannot make one.
  if (!isWritable(environment.HOME ?? '')) environment.HOME = cacheDirectoryToRead('home');
  if (!isWritable(BUNDLE_DIRECTORY)) environment.UV_PYTHON_INSTALL_DIR = cacheDirectoryToRead('interpreters');
  // Python's getpass.getuser(), which torch calls to name a cache, otherwise fails for a user with no account.
  if (!succeeds(userInfo)) environment.USER ||= 'smserve';
}

function isWritable(folder: string): boolean {
  return succeeds(() => accessSync(folder, constants.W_OK));
}

function succeeds(call: () => unknown): boolean {
  try {
    call();
    return true;
  } catch {
    return false;
  }
}
