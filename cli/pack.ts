import { mkdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { ServingError } from '../core/base/errors';
import { quoteAll } from '../core/base/text';
import { isInside } from '../core/files/model-files';
import { explainWriteError, outputStorage } from '../core/files/storage';
import { withProgress } from '../toolchain/packing/progress';
import { entriesWithCode } from '../toolchain/packing/with-code';
import { writeArchive } from '../toolchain/packing/write-archive';
import { type ArchiveFlags, variablesOf } from './shared/archive-flags';
import { withValidArchive } from './shared/with-archive';

export async function pack(model: string, options: ArchiveFlags & { readonly output: string }): Promise<void> {
  const { output } = options;
  if (isInside(resolve(model), resolve(output))) {
    throw new ServingError(
      'USAGE',
      `${output} would be written over or into the model itself; choose a place outside ${model}`,
    );
  }
  // A version mismatch only warns, because the archive may be meant for a Triton release that has the plan's TensorRT.
  await withValidArchive(
    model,
    { variables: variablesOf(options), onlyWarnsOf: ['TENSORRT_VERSION'] },
    async (archive) => {
      const [{ models }, all] = [archive.description, entriesWithCode(archive)];
      try {
        mkdirSync(dirname(output), { recursive: true });
        await withProgress(`Packing ${model}`, all, (entries) => writeArchive(entries, output));
      } catch (error) {
        throw ServingError.from(explainWriteError(error, outputStorage(dirname(resolve(output)))), 'USAGE');
      }
      console.log(`Wrote ${output} with ${quoteAll(models.map(({ name }) => name))}`);
    },
  );
}
