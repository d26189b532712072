// Code that its author expects to be called, and that never would be.
import { posix } from 'node:path';
import type { ModelDescription } from '../archive/description';
import type { ModelFiles } from '../archive/files';
import { TOOLKIT_FUNCTIONS } from '../archive/pytorch-toolkit';
import { TENSORFLOW_FUNCTIONS } from '../archive/tensorflow-serving';
import { type Finding, finding } from '../findings';
import { scanPython } from '../python/scan';
import { nearMatches, quote, quoteAll } from '../text';

const ALL_FUNCTIONS = [...TOOLKIT_FUNCTIONS, ...TENSORFLOW_FUNCTIONS];
const CALLED_IN: Readonly<Record<string, readonly string[]>> = {
  pytorch_toolkit: [...TOOLKIT_FUNCTIONS, 'pre_model_fn', 'model_warmup_fn'],
  tensorflow_handler: TENSORFLOW_FUNCTIONS,
};

export function* handlerFindings(files: ModelFiles, model: ModelDescription): Generator<Finding> {
  for (const { file } of model.backend === 'python' ? model.versions : []) {
    const text = file ? files.readText(file) : '';
    const defined = text ? scanPython(text).definitions : undefined;
    if (/^class TritonPythonModel(\((object)?\))?:/m.test(text) && !/\bexecute\b/.test(text)) {
      const [near] = nearMatches('execute', text.match(/(?<=def )\w+/g) ?? []);
      const place = { file, line: defined?.get('TritonPythonModel') };
      yield finding(
        'MODEL_CLASS_MISSING',
        place,
        'TritonPythonModel has no method execute',
        near ? `rename ${near}` : 'define execute(self, requests)',
      );
    }
    if (!defined || defined.has('TritonPythonModel') || defined.has('*')) continue;
    const [near] = nearMatches('TritonPythonModel', [...defined.keys()]);
    yield finding(
      'MODEL_CLASS_MISSING',
      { file, line: defined.get(near ?? '') ?? 1 },
      'it defines no class TritonPythonModel, so nothing in it would be called',
      near ? `rename ${near}` : 'define that class, with execute(self, requests)',
    );
  }

  const [script, called] = [model.handler?.script, CALLED_IN[model.backend]];
  if (!script || !called) return;
  const source = files.readText(script);
  const { definitions, imports } = scanPython(source);
  for (const { module, line } of imports.filter(({ module, when }) => module.startsWith('.') && when === 'always'))
    yield finding(
      'HANDLER_INVALID',
      { file: script, line },
      `the script is in no package, so it cannot import from ${quote(module)}`,
      'import the module by its own name, with no leading dot',
    );
  for (const name of called.filter((each) => new RegExp(`(?<!^@.*\\n)^def ${each}\\(\\s*\\)`, 'm').test(source)))
    yield finding(
      'HANDLER_INVALID',
      { file: script, line: definitions.get(name) },
      `${name} takes no arguments, but is called with some`,
      'give it the parameters that the container passes',
    );
  const live = definitions.has('handler') && called.includes('handler') ? ['handler'] : called;
  for (const [name, line] of definitions) {
    const isUnusedFunction =
      /^\w+$/.test(name) && source.split(new RegExp(`\\b${name}\\b`)).length === 2 && source.includes(`def ${name}(`);
    if (live.includes(name) || !isUnusedFunction) continue;
    const [meant] = nearMatches(
      name,
      called.filter((each) => !definitions.has(each)),
    );
    const fix = called.includes(name)
      ? 'handler replaces it, so call it from there or remove it'
      : ALL_FUNCTIONS.includes(name)
        ? `this kind of archive has ${quoteAll(called)}`
        : meant && `did you mean ${meant}?`;
    if (fix) yield finding('HANDLER_UNUSED', { file: script, line }, `${name} would never be called`, fix);
  }
}

/** A script that the archive's layout gives no part. */
export function* strayScriptFindings(
  files: ModelFiles,
  top: string,
  models: readonly ModelDescription[],
): Generator<Finding> {
  if (models.some(({ backend }) => backend in CALLED_IN)) return;
  const isTensorflow = models.some(({ backend }) => backend === 'tensorflow_serving');
  const used = new Set(models.flatMap(({ code }) => code?.sources.map(({ file }) => file) ?? []));
  for (const folder of [top, posix.join(top, 'code')]) {
    for (const file of files.children(folder).map((name) => posix.join(folder, name))) {
      if (!file.endsWith('.py') || used.has(file) || files.isDirectory(file)) continue;
      const { definitions } = scanPython(files.readText(file));
      const isNamedAsOne = posix.basename(file) === 'inference.py';
      const telling = isNamedAsOne ? ALL_FUNCTIONS : isTensorflow ? ['input_handler', 'output_handler'] : [];
      const name = telling.find((each) => definitions.has(each));
      if (!name) continue;
      const place = { file, line: definitions.get(name) };
      yield isTensorflow
        ? finding(
            'HANDLER_UNUSED',
            place,
            `${name} would never be called, because of the file's name`,
            'make it code/inference.py',
            'error',
          )
        : finding(
            'HANDLER_UNUSED',
            place,
            `${name} would never be called, because this archive is served by its ${models[0]?.handler ? 'manifest' : 'model files and configs'}`,
            'move the code into a Python model, or remove the file',
          );
    }
  }
}
