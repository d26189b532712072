import { mkdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { assertLoadable } from '../core/archive/call-graph';
import { describeArchive } from '../core/archive/describe';
import { isInside, ModelFiles } from '../core/archive/files';
import { ServingError } from '../core/errors';
import { packEntries, writeArchive } from '../core/packing/pack';
import { openModel } from '../core/packing/unpack';
import { quoteAll } from '../core/text';

export async function pack(model: string, { output }: { readonly output: string }): Promise<void> {
  if (isInside(resolve(model), resolve(output))) {
    throw new ServingError(
      'USAGE',
      `${output} would be written over or into the model itself; choose a place outside ${model}`,
    );
  }
  const opened = await openModel(model);
  try {
    const files = new ModelFiles(opened.directory);
    const archive = describeArchive(files);
    const { models } = archive;
    for (const model of models) assertLoadable(archive, model);
    mkdirSync(dirname(output), { recursive: true });
    await writeArchive(packEntries(files), output);
    console.log(`Wrote ${output} with ${quoteAll(models.map(({ name }) => name))}`);
  } catch (error) {
    throw ServingError.from(error, 'USAGE').within(`cannot pack ${model}`);
  } finally {
    await opened.close();
  }
}
