import type { Finding } from '../../base/findings';
import { finding } from '../../base/findings';
import { nearMatches } from '../../base/text';
import type { ModelFiles } from '../../files/model-files';
import type { ModelDescription } from '../../model/description';
import { VENDORED } from '../../python/imports';
import { scanFile } from '../../python/scan';

export const MODEL_CLASS = 'TritonPythonModel';

/** Whether the model may define `auto_complete_config`. A class with a base may inherit it from code that is not read. */
export function mayCompleteConfig(files: ModelFiles, { code }: ModelDescription): boolean {
  const sources = code?.sources.map(({ file }) => file).filter((file) => !VENDORED.test(file)) ?? [];
  return (
    !sources.some((file) => scanFile(files, file).plainClasses.has(MODEL_CLASS)) ||
    sources.some((file) => files.readText(file).includes('auto_complete_config'))
  );
}

/** Checks that each version's file defines the class that the worker instantiates, and the method that it calls. */
export function* modelClassFindings(files: ModelFiles, { versions }: ModelDescription): Generator<Finding> {
  for (const { file } of versions) {
    const text = file && files.readText(file);
    if (!file || !text) continue;
    const { definitions, plainClasses } = scanFile(files, file);
    const methods = plainClasses.get(MODEL_CLASS);
    // Any mention of the name will do, because code can also attach a method from outside the class.
    if (methods && !/\bexecute\b/.test(text)) {
      const [near] = nearMatches('execute', methods);
      yield finding(
        'MODEL_CLASS_MISSING',
        { file, line: definitions.get(MODEL_CLASS) },
        `${MODEL_CLASS} has no method execute`,
        near ? `rename ${near}` : 'define execute(self, requests)',
      );
    }
    if (definitions.has(MODEL_CLASS) || definitions.has('*')) continue;
    const [near] = nearMatches(MODEL_CLASS, [...definitions.keys()]);
    yield finding(
      'MODEL_CLASS_MISSING',
      { file, line: definitions.get(near ?? '') ?? 1 },
      `it defines no class ${MODEL_CLASS}, so nothing in it would be called`,
      near ? `rename ${near}` : 'define that class, with execute(self, requests)',
    );
  }
}
