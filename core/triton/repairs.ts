import { posix } from 'node:path';
import type { Finding } from '../base/findings';
import { repair } from '../base/findings';
import { quote } from '../base/text';
import type { ModelFiles } from '../files/model-files';
import type { ModelDescription } from '../model/description';
import { versionRepairs } from '../model/repairs';

/** Lists where a model's folders differ from the layout that Triton requires. */
export function* tritonRepairs(
  files: ModelFiles,
  top: string,
  { name, directory, versions, source }: ModelDescription,
): Generator<Finding> {
  if (directory === top) {
    const file = source.file ?? versions[0]?.file;
    yield repair(
      'REPAIR_MODEL_AT_TOP',
      file,
      `the archive is one model with no folder of its own, so it is called ${quote(name)}`,
    );
  }
  yield* versionRepairs(name, directory, versions);
  const isPadded = (folder: string) => /^0\d+$/.test(posix.basename(folder));
  if (versions.some((version) => isPadded(version.directory))) return;
  for (const skipped of files.children(directory).filter(isPadded))
    yield repair(
      'REPAIR_VERSION_NAME',
      posix.join(directory, skipped),
      'passed over, as in Triton, because other versions have no leading zeros',
    );
}
