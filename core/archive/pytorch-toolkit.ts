// The layout of AWS's PyTorch container: weights at the top, and functions such as model_fn in code/inference.py.
import { posix } from 'node:path';
import { ServingError } from '../errors';
import { MOUNTED_PATH } from '../platform';
import { readProgram } from '../python/imports';
import { readNeeds } from '../python/needs';
import { IN_PYTORCH_CONTAINER, packagesFor } from '../python/preinstalled';
import { scanPython } from '../python/scan';
import { variableOf } from '../settings';
import { quote, quoteAll } from '../text';
import type { ModelDescription } from './description';
import type { ModelFiles } from './files';
import { describeHandler, importPathOf } from './handler-model';

const STAGES = ['input_fn', 'predict_fn', 'output_fn'];
export const TOOLKIT_FUNCTIONS = ['model_fn', 'transform_fn', ...STAGES];

const DEFAULT_PROGRAM = 'inference.py';

function scriptsIn(files: ModelFiles, top: string): string[] {
  return [posix.join(top, 'code'), top]
    .flatMap((folder) => files.children(folder).map((name) => posix.join(folder, name)))
    .filter((path) => path.endsWith('.py') && !files.isDirectory(path));
}

function definesAny(files: ModelFiles, script: string, names: readonly string[]): boolean {
  const { definitions } = scanPython(files.readText(script));
  return names.some((name) => definitions.has(name));
}

/**
 * The scripts that could be the handler: the one that `program` names, else `inference.py`, else any that defines the
 * toolkit's functions. The last finds the script of an archive whose SAGEMAKER_PROGRAM the SDK used to set.
 */
export function findToolkitScripts(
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
  return scriptsIn(files, top).filter((script) => definesAny(files, script, TOOLKIT_FUNCTIONS));
}

/** The files that the default `model_fn` could load. */
export function findTorchFiles(files: ModelFiles, top: string): string[] {
  const names = files.children(top).filter((name) => /\.pth?$/.test(name));
  return (names.includes('model.pt') ? ['model.pt'] : names).map((name) => posix.join(top, name));
}

export function describeToolkit(
  files: ModelFiles,
  top: string,
  scripts: readonly string[],
  program: string | undefined,
): ModelDescription {
  return describeHandler(files, { name: 'model', backend: 'pytorch_toolkit', directory: top }, () => {
    const script = chooseScript(files, top, scripts, program);
    const defined = script ? scanPython(files.readText(script)).definitions : new Map<string, number>();
    const rival = STAGES.find((name) => defined.has(name));
    if (defined.has('transform_fn') && rival) {
      throw new ServingError(
        'HANDLER_INVALID',
        `${script}:${defined.get(rival)}: ${rival} would never be called, because transform_fn replaces it; keep one`,
      );
    }

    const importPath = script ? importPathOf(top, script) : [];
    const packages = packagesFor(readProgram(files, script ? [script] : [], importPath).imports, IN_PYTORCH_CONTAINER);
    const weights = findTorchFiles(files, top);
    const mayLoadItself = defined.has('model_fn') || defined.has('*');
    if (!mayLoadItself && weights.length !== 1) {
      throw new ServingError(
        'HANDLER_INVALID',
        `with no model_fn, the model must be model.pt or the only .pt or .pth file, but the archive has ` +
          `${quoteAll(weights)}; keep one TorchScript file, or define model_fn in ${script ?? `code/${DEFAULT_PROGRAM}`}`,
      );
    }
    const file = !defined.has('model_fn') && weights.length === 1 ? weights[0] : undefined;
    return {
      handler: { script, importPath },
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
  const variable = variableOf('program');
  if (scripts.length > 1) {
    throw new ServingError(
      'HANDLER_INVALID',
      `${quoteAll(scripts)} could each be the handler; name one in ${variable}, or call it ${DEFAULT_PROGRAM}`,
    );
  }
  // AWS's container would silently use its defaults here.
  const stemOf = (path: string) => posix.basename(path, '.py');
  const expected = scriptsIn(files, top).find((path) => stemOf(path) === stemOf(program ?? DEFAULT_PROGRAM));
  if (scripts.length === 0 && expected) {
    throw new ServingError(
      'HANDLER_INVALID',
      `${expected} defines none of ${quoteAll(TOOLKIT_FUNCTIONS)}, so nothing in it would be called; define one, or remove the file`,
    );
  }
  if (scripts.length === 0 && program && stemOf(program) !== stemOf(DEFAULT_PROGRAM)) {
    throw new ServingError(
      'HANDLER_INVALID',
      `${variable} names ${quote(program)}, which is not in the archive; put it in the archive's code folder`,
    );
  }
  return scripts[0];
}
