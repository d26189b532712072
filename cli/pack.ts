import { mkdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { ServingError } from '../core/base/errors';
import { quoteAll } from '../core/base/text';
import { packEntries } from '../core/files/entries';
import { isInside } from '../core/files/model-files';
import { withProgress } from '../toolchain/packing/progress';
import { writeArchive } from '../toolchain/packing/write-archive';
import { withValidArchive } from './shared/with-archive';

export async function pack(model: string, { output }: { readonly output: string }): Promise<void> {
  if (isInside(resolve(model), resolve(output))) {
    throw new ServingError(
      'USAGE',
      `${output} would be written over or into the model itself; choose a place outside ${model}`,
    );
  }
  // A version mismatch only warns, because the archive may be meant for a Triton release that has the plan's TensorRT.
  await withValidArchive(model, { onlyWarnsOf: ['TENSORRT_VERSION'] }, async ({ files, description: { models } }) => {
    try {
      mkdirSync(dirname(output), { recursive: true });
      await withProgress(`Packing ${model}`, packEntries(files), (entries) => writeArchive(entries, output));
    } catch (error) {
      throw ServingError.from(error, 'USAGE').within(`cannot write ${output}`);
    }
    console.log(`Wrote ${output} with ${quoteAll(models.map(({ name }) => name))}`);
  });
}
