// TorchServe's layout: MAR-INF/MANIFEST.json names a handler. A .mar file is a zip of it, and is unpacked by now.
import { posix } from 'node:path';
import { parse as parseYaml, YAMLError } from 'yaml';
import { messageOf } from '../errors';
import { failWith } from '../findings';
import { readProgram } from '../python/imports';
import { readNeeds } from '../python/needs';
import { IN_PYTORCH_CONTAINER, packagesFor } from '../python/preinstalled';
import { quote, quoteAll } from '../text';
import { codeFactsOf } from './code';
import type { HandlerTuning, ModelDescription } from './description';
import type { ModelFiles } from './files';
import { describeHandler, importPathOf } from './handler-model';

export const TORCHSERVE_MANIFEST = 'MAR-INF/MANIFEST.json';

const BUILT_IN_HANDLERS = ['image_classifier', 'image_segmenter', 'object_detector', 'text_classifier'];
const TUNING_KEYS = ['minWorkers', 'maxWorkers', 'batchSize', 'maxBatchDelay', 'responseTimeout'] as const;

type ManifestModel = Readonly<Record<string, unknown>>;

/** A lone model is called `model`, as on SageMaker. In a model store each has the name of its folder. */
export function describeTorchserve(files: ModelFiles, top: string, directory: string): ModelDescription {
  const name = directory === top ? 'model' : posix.basename(directory);
  return describeHandler(files, { name, backend: 'torchserve', directory }, () => {
    const manifestFile = posix.join(directory, TORCHSERVE_MANIFEST);
    const manifest = readManifestModel(files, manifestFile);
    const fileNamed = (key: string, written = manifest[key]): string | undefined => {
      if (typeof written !== 'string' || !written) return undefined;
      // The archiver copies each file to the top, but some versions keep the path that they were given.
      const candidates = [written, posix.basename(written)].map((path) => posix.join(directory, path));
      const found = candidates.find((path) => files.has(path));
      if (found) return found;
      const cause = `it has the ${key} ${quote(written)}, but the archive holds ${quoteAll(files.children(directory))}`;
      return failWith('HANDLER_INVALID', { file: manifestFile }, cause, 'add the file');
    };

    const [written = '', entryFunction] = String(manifest.handler).split(':');
    const module = BUILT_IN_HANDLERS.includes(written) ? `ts.torch_handler.${written}` : written;
    const isInstalled = module.startsWith('ts.');
    const script = isInstalled
      ? undefined
      : fileNamed('handler', written.endsWith('.py') ? written : `${written.replaceAll('.', '/')}.py`);
    const importPath = [...new Set([directory, ...(script ? importPathOf(directory, script) : [])])];
    const sources = [script, fileNamed('modelFile')].filter((path) => path !== undefined);
    const code = readProgram(files, sources, importPath);
    const imports = [...code.imports, { module, names: [] }];
    const configFile = fileNamed('configFile');
    const packages = [
      ...packagesFor(imports, IN_PYTORCH_CONTAINER),
      ...(configFile ? ['pyyaml'] : []),
      ...(fileNamed('serializedFile')?.endsWith('.onnx') ? ['onnxruntime'] : []),
    ];
    const requirementsFile = fileNamed('requirementsFile');
    return {
      handler: {
        script,
        module: isInstalled ? module : undefined,
        entryFunction,
        importPath,
        configFile,
        tuning: configFile ? readTuning(files, configFile) : undefined,
      },
      code: codeFactsOf(files, code),
      python: readNeeds(files, top, [directory], packages, requirementsFile ? [requirementsFile] : []),
    };
  });
}

function readManifestModel(files: ModelFiles, path: string): ManifestModel {
  const invalid = (reason: string) =>
    failWith('HANDLER_INVALID', { file: path }, `it ${reason}`, 'write the archive again with torch-model-archiver');
  let model: ManifestModel | undefined;
  try {
    model = JSON.parse(files.readText(path))?.model;
  } catch (error) {
    return invalid(`is not JSON (${messageOf(error)})`);
  }
  if (typeof model?.handler !== 'string' || !model.handler) return invalid('names no handler');
  return model;
}

function readTuning(files: ModelFiles, path: string): HandlerTuning {
  let config: Record<string, unknown> | null;
  try {
    config = parseYaml(files.readText(path), { uniqueKeys: false, logLevel: 'error' });
  } catch (error) {
    const line = error instanceof YAMLError ? error.linePos?.[0].line : undefined;
    failWith(
      'CONFIG_SYNTAX',
      { file: path, line },
      `it is not YAML: ${messageOf(error).split('\n')[0]}`,
      'correct the line',
    );
  }
  const entries = TUNING_KEYS.flatMap((key) => {
    const value = config?.[key] ?? 0;
    if (Number.isInteger(value) && Number(value) >= 0)
      return value || key === 'maxBatchDelay' ? [[key, config?.[key]]] : [];
    return failWith('CONFIG_INVALID', { file: path }, `${key} is ${quote(String(value))}`, 'make it a whole number');
  });
  return Object.fromEntries(entries);
}
