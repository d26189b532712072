import { statSync } from 'node:fs';
import { join, posix, relative, resolve } from 'node:path';
import { ServingError } from '../core/base/errors';
import { plural, quoteAll } from '../core/base/text';
import { outputStorage, writingTo } from '../core/files/storage';
import { replaceFile } from '../core/files/temporary';
import type { ModelDescription } from '../core/model/description';
import { LOCK_FILE, writeLock } from '../core/python/lock';
import { readSettings } from '../core/settings/settings';
import { lockRecipe } from '../runtime/dependencies/lock';
import { withRecipe } from '../runtime/dependencies/python';
import { environmentsOf, IMAGE_PLATFORM } from './check/environments';
import { type ArchiveFlags, variablesOf } from './shared/archive-flags';
import { STDERR_LOG } from './shared/install-log';
import { withValidArchive } from './shared/with-archive';

/** Writes the resolved versions of each of an archive's environments where the next synthesis finds them. */
export async function lock(model: string, flags: ArchiveFlags): Promise<void> {
  const variables = variablesOf(flags);
  const target = { ...readSettings(variables), hasGpu: false, platform: IMAGE_PLATFORM };
  await withValidArchive(model, { variables, ignoresLock: true }, async ({ files, description }) => {
    const environments = environmentsOf(description.models);
    if (environments.length === 0) throw new ServingError('USAGE', `${model} has no Python environment to lock`);
    const isApart = files.codeFolder !== undefined && environments.length === 1;
    const [given, opened] = isApart
      ? [flags.code ?? variables.SAGEMAKER_SUBMIT_DIRECTORY, files.codeFolder]
      : [model, files.root];
    if (!given || !opened || resolve(given) !== resolve(opened) || !statSync(opened).isDirectory())
      throw new ServingError(
        'USAGE',
        `a lock cannot be written into ${given}, which is packed; give --code with a folder, even an empty one, and that folder as the code prop`,
      );
    for (const { needs, models } of environments) {
      const { lock, floating, warnings } = await withRecipe(needs, files.root, (recipe) =>
        lockRecipe(recipe, target, STDERR_LOG),
      ).catch((error: unknown) =>
        Promise.reject(ServingError.from(error, 'INSTALL_FAILED').within('cannot resolve the requirements')),
      );
      for (const warning of warnings) console.error(warning);
      if (floating.length > 0)
        console.error(`A lock cannot fix ${quoteAll(floating)}; name a commit or a version in each address`);
      for (const folder of new Set(isApart ? [''] : models.map(lockFolderOf))) {
        const file = relative('', join(opened, folder, LOCK_FILE));
        const storage = outputStorage(join(opened, folder), 'lock a copy of it');
        writingTo(storage, () => replaceFile(file, writeLock(lock)));
        console.log(`Wrote ${file}, with Python ${lock.python} and ${plural(lock.pins.length, 'package')}`);
      }
    }
  });
}

/** The lock goes beside the script where there is one, so that it lies with the requirements. */
function lockFolderOf({ handler, directory }: ModelDescription): string {
  return handler?.script && !posix.isAbsolute(handler.script) ? posix.dirname(handler.script) : directory;
}
