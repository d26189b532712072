// The layout of AWS's PyTorch container: weights at the top, and functions such as model_fn in code/inference.py.

import { posix } from 'node:path';
import { type Finding, failWith, finding } from '../../base/findings';
import { MOUNTED_PATH, PROGRAM_VARIABLE } from '../../base/platform';
import { quote, quoteAll } from '../../base/text';
import type { ModelFiles } from '../../files/model-files';
import { codeFactsOf } from '../../model/code';
import type { ArchiveLayout, ModelDescription } from '../../model/description';
import type { LayoutCandidate } from '../../model/format';
import { describeHandler, importPathOf } from '../../model/handler-model';
import { readProgram } from '../../python/imports';
import { readNeeds } from '../../python/needs';
import { packagesFor } from '../../python/preinstalled';
import { definesAny, scanFile } from '../../python/scan';
import { servedSavedModels } from '../tensorflow-serving/layout';
import { IN_PYTORCH_CONTAINER } from '../torchserve/container';

const STAGES = ['input_fn', 'predict_fn', 'output_fn'];
export const TOOLKIT_FUNCTIONS = ['model_fn', 'transform_fn', ...STAGES];

const DEFAULT_PROGRAM = 'inference.py';

/** An inference script marks the archive as one of these. A TorchScript file does so only if no other model is there. */
export function recogniseToolkit({
  files,
  top,
  program,
  holdsTensorModel,
}: LayoutCandidate): ArchiveLayout | undefined {
  const hasSavedModel = servedSavedModels(files, top).length > 0;
  const scripts = findToolkitScripts(files, top, program, hasSavedModel);
  const isLoneTorchFile = findTorchFiles(files, top).length > 0 && !hasSavedModel && !holdsTensorModel;
  return scripts.length > 0 || isLoneTorchFile
    ? { top, models: [describeToolkit(files, top, scripts, program)] }
    : undefined;
}

function scriptsIn(files: ModelFiles, top: string): string[] {
  return [posix.join(top, 'code'), top]
    .flatMap((folder) => files.children(folder).map((name) => posix.join(folder, name)))
    .filter((path) => path.endsWith('.py') && !files.isDirectory(path));
}

/**
 * The scripts that could be the handler: the one that `program` names, else `inference.py`, else any that defines the
 * toolkit's functions. The last finds the script of an archive whose SAGEMAKER_PROGRAM the SDK used to set.
 */
function findToolkitScripts(
  files: ModelFiles,
  top: string,
  program: string | undefined,
  hasSavedModel: boolean,
): string[] {
  const named = [program, DEFAULT_PROGRAM]
    .flatMap((name) => (name ? name.replace(MOUNTED_PATH, '').replace(/(\.py)?$/, '.py') : []))
    .flatMap((name) => [posix.join(top, 'code', name), posix.join(top, name)])
    .find((path) => files.has(path));
  // TensorFlow's training scripts have a model_fn and an input_fn too, which mean something else.
  if (hasSavedModel) return named && definesAny(files, named, ['predict_fn', 'transform_fn']) ? [named] : [];
  if (named) return definesAny(files, named, ['*', ...TOOLKIT_FUNCTIONS]) ? [named] : [];
  return scriptsIn(files, top).filter(
    (script) => definesAny(files, script, TOOLKIT_FUNCTIONS) && !definesAny(files, script, ['TritonPythonModel']),
  );
}

/** The files that the default `model_fn` could load. */
function findTorchFiles(files: ModelFiles, top: string): string[] {
  const names = files.children(top).filter((name) => /\.pth?$/.test(name));
  return (names.includes('model.pt') ? ['model.pt'] : names).map((name) => posix.join(top, name));
}

function describeToolkit(
  files: ModelFiles,
  top: string,
  scripts: readonly string[],
  program: string | undefined,
): ModelDescription {
  return describeHandler(files, { name: 'model', backend: 'pytorch_toolkit', directory: top }, () => {
    const script = chooseScript(files, top, scripts, program);
    const defined = script ? scanFile(files, script).definitions : new Map<string, number>();
    const findings: Finding[] = [];
    for (const rival of defined.has('transform_fn') ? STAGES.filter((name) => defined.has(name)) : []) {
      const cause = `${rival} would never be called, because transform_fn replaces it`;
      findings.push(finding('HANDLER_INVALID', { file: script, line: defined.get(rival) }, cause, 'keep one'));
    }
    const weights = findTorchFiles(files, top);
    if (!defined.has('model_fn') && !defined.has('*') && weights.length !== 1) {
      const cause = `with no model_fn, the model must be model.pt or the only .pt or .pth file, but the archive has ${quoteAll(weights)}`;
      const fix = `keep one TorchScript file, or define model_fn in ${script ?? `code/${DEFAULT_PROGRAM}`}`;
      findings.push(finding('HANDLER_INVALID', { file: script }, cause, fix));
    }

    const importPath = script ? importPathOf(top, script) : [];
    const code = readProgram(files, script ? [script] : [], importPath);
    const packages = packagesFor(code.imports, IN_PYTORCH_CONTAINER);
    const file = !defined.has('model_fn') && weights.length === 1 ? weights[0] : undefined;
    return {
      findings,
      handler: { script, importPath },
      code: codeFactsOf(files, code),
      python: readNeeds(files, top, importPath, file ? ['torch', ...packages] : packages),
      versions: [{ version: 1, directory: top, file, sizeBytes: files.sizeOf(top) }],
    };
  });
}

function chooseScript(
  files: ModelFiles,
  top: string,
  scripts: readonly string[],
  program: string | undefined,
): string | undefined {
  if (scripts.length > 1) {
    const fix = `name one in ${PROGRAM_VARIABLE}, or call it ${DEFAULT_PROGRAM}`;
    failWith('HANDLER_INVALID', { file: scripts[0] }, `${quoteAll(scripts)} could each be the handler`, fix);
  }
  if (scripts.length > 0) return scripts[0];

  // AWS's container would silently fall back to its default hooks here, so we report the script instead.
  const stemOf = (path: string) => posix.basename(path, '.py');
  const file = scriptsIn(files, top).find((path) => stemOf(path) === stemOf(program ?? DEFAULT_PROGRAM));
  if (file) {
    const cause = `it defines none of ${quoteAll(TOOLKIT_FUNCTIONS)}, so nothing in it would be called`;
    failWith('HANDLER_INVALID', { file, line: 1 }, cause, 'define one, or remove the file');
  }
  if (program && stemOf(program) !== stemOf(DEFAULT_PROGRAM))
    failWith(
      'HANDLER_INVALID',
      {},
      `${PROGRAM_VARIABLE} names ${quote(program)}, which is not in the archive`,
      "put it in the archive's code folder",
    );
  return undefined;
}
