import { mkdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { assertLoadable } from '../core/archive/call-graph';
import { isInside } from '../core/archive/files';
import { ServingError } from '../core/errors';
import { packEntries, writeArchive } from '../core/packing/pack';
import { quoteAll } from '../core/text';
import { withArchive } from './with-archive';

export async function pack(model: string, { output }: { readonly output: string }): Promise<void> {
  if (isInside(resolve(model), resolve(output))) {
    throw new ServingError(
      'USAGE',
      `${output} would be written over or into the model itself; choose a place outside ${model}`,
    );
  }
  await withArchive(model, async ({ files, description }) => {
    const { models } = description;
    for (const each of models) assertLoadable(description, each);
    mkdirSync(dirname(output), { recursive: true });
    await writeArchive(packEntries(files), output);
    console.log(`Wrote ${output} with ${quoteAll(models.map(({ name }) => name))}`);
  }).catch((error: unknown) => {
    throw ServingError.from(error, 'USAGE').within(`cannot pack ${model}`);
  });
}
