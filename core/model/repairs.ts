// Repairs that several formats make. A repair reads an archive as it was meant, and leaves the user's files unchanged.

import { posix } from 'node:path';
import type { Finding } from '../base/findings';
import { repair } from '../base/findings';
import { quote } from '../base/text';
import type { ModelDescription } from './description';

/** Notes version folders that are missing or have leading zeros. `holder` is the folder that should hold them. */
export function* versionRepairs(
  name: string,
  holder: string,
  folders: readonly { version: number; directory: string }[],
): Generator<Finding> {
  for (const { version, directory } of folders) {
    const written = directory === holder ? '' : posix.basename(directory);
    if (!/^\d+$/.test(written))
      yield repair('REPAIR_VERSION_FOLDER', directory, `there is no version folder, so ${quote(name)} is version 1`);
    else if (written !== String(version))
      yield repair('REPAIR_VERSION_NAME', directory, `this is version ${version} of ${quote(name)}`);
  }
}

/** Notes a script or a requirements file that is not in `code/`, the only place where AWS's containers look. */
export function* codePlaceRepairs(top: string, { handler, python }: ModelDescription): Generator<Finding> {
  const usual = (name: string) => posix.join(top, 'code', name);
  // Code that is kept apart from the archive, which has absolute paths, has no usual place.
  if (handler?.script && !posix.isAbsolute(handler.script) && handler.script !== usual('inference.py'))
    yield repair('REPAIR_CODE_PLACE', handler.script, 'this is taken as the script');
  for (const file of python?.requirements.files ?? []) {
    if (posix.basename(file) === 'requirements.txt' && !posix.isAbsolute(file) && file !== usual('requirements.txt'))
      yield repair('REPAIR_CODE_PLACE', file, "this is installed, although AWS's containers would not look here");
  }
}
