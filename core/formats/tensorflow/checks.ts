import { join, posix } from 'node:path';
import { failWith, throwIfAny } from '../../base/findings';
import { quote, suggest } from '../../base/text';
import { reporterFor } from '../../config/source';
import { parametersOf } from '../../config/types';
import { contentFindings } from '../../files/content';
import type { ModelFiles } from '../../files/model-files';
import type { ModelDescription } from '../../model/description';
import type { ModelFileFacts } from '../../model/inspect-versions';
import { readAs } from '../../model/inspect-versions';
import { readSavedModel } from './saved-model';

export const SAVED_MODEL_FILE = 'saved_model.pb';

/** Reads a SavedModel's signatures by name, and throws if its graph or its variables are damaged or missing. */
export function savedModelFacts(files: ModelFiles, file: string, tags: readonly string[]): Map<string, ModelFileFacts> {
  const signatures = readAs('SavedModel', file, () => readSavedModel(join(files.root, file), tags));
  if (!signatures)
    failWith('FILE_DAMAGED', { file }, `it has no graph with the tags ${quote(tags.join())}`, 'export it for serving');

  const variables = files.filesUnder(posix.join(file, '../variables')).map(({ path }) => path);
  // A valid checkpoint with several shards may have an empty one.
  const mayBeEmpty = (path: string) => files.sizeOf(path) === 0 && !/(index|-of-00001)$/.test(path);
  throwIfAny(variables.filter((path) => !mayBeEmpty(path)).flatMap((path) => contentFindings(files, path)));
  const [hasIndex, hasData] = [/variables\.index$/, /variables\.data-/].map((name) =>
    variables.some((path) => name.test(path)),
  );
  if (hasIndex !== hasData || (!hasIndex && [...signatures.values()].some(({ hasCheckpoint }) => hasCheckpoint))) {
    const absent = hasIndex ? 'variables.data-*' : 'variables.index';
    failWith('FILE_MISSING', { file }, `its variables folder has no ${absent}`, 'copy the whole SavedModel again');
  }
  return signatures;
}

/** Reads the signature that a config selects, and throws if the SavedModel has none of that name. */
export function signatureFacts(
  files: ModelFiles,
  { config, source }: ModelDescription,
  file: string,
): ModelFileFacts | undefined {
  const { TF_GRAPH_TAG, TF_SIGNATURE_DEF } = parametersOf(config);
  const signatures = savedModelFacts(files, file, (TF_GRAPH_TAG || 'serve').split(','));
  const names = [...signatures.keys()];
  const name = TF_SIGNATURE_DEF || (names.length === 1 ? String(names[0]) : 'serving_default');
  if (signatures.has(name)) return signatures.get(name);
  const fix =
    names.length > 0 ? `set the parameter TF_SIGNATURE_DEF: ${suggest(name, names)}` : 'save it with signatures';
  throwIfAny([
    reporterFor(source)(
      'TENSOR_MISMATCH',
      'parameters.TF_SIGNATURE_DEF',
      `the SavedModel has no signature ${quote(name)}`,
      fix,
    ),
  ]);
  return undefined;
}
