// Holds a config against its model file, which is read without its weights.

import { join, posix } from 'node:path';
import type { ModelDescription, ModelVersion } from '../archive/description';
import type { ModelFiles } from '../archive/files';
import { traitsOf } from '../backends';
import { deriveConfig, type Signature, signatureFindings } from '../config/signature';
import { reporterFor } from '../config/source';
import { parametersOf } from '../config/types';
import { type Finding, failWith, finding, findingsOf, throwIfAny } from '../findings';
import type { ModelFileFacts } from '../formats/model-file';
import { readOnnx } from '../formats/onnx';
import { DamagedFile } from '../formats/protobuf-file';
import { readSavedModel } from '../formats/saved-model';
import { readPlan } from '../formats/tensorrt-plan';
import { quote, suggest } from '../text';
import { contentFindings } from './files';

/** These may take tensors from the model, as a SavedModel may. Any other's config is complete as written. */
const DERIVES_TENSORS = ['onnxruntime', 'tensorrt'];

/** Gives the version with its complete config, where that can be known without loading it. */
export function inspectVersion(
  files: ModelFiles,
  model: ModelDescription,
  version: ModelVersion,
): [ModelVersion, readonly Finding[]] {
  const { file } = version;
  const isSavedModel = posix.basename(file ?? '') === 'saved_model.pb';
  const isFinal =
    model.backend === 'python'
      ? model.code?.completesConfig === false
      : !DERIVES_TENSORS.includes(model.backend) && !isSavedModel;
  // With its file missing, a model's gaps are not mistakes of their own.
  const isAbsent = file === undefined && traitsOf(model.backend).files.length > 0;
  const known = { ...version, config: isFinal && !isAbsent ? model.config : undefined };
  try {
    if (file === undefined) return [known, []];
    throwIfAny(contentFindings(files, file));
    if (model.backend === 'tensorrt')
      return [{ ...known, plan: readAs('TensorRT plan', file, () => readPlan(join(files.root, file))) }, []];
    const facts =
      model.backend === 'onnxruntime'
        ? onnxFacts(files, file)
        : isSavedModel
          ? signatureFacts(files, model, file)
          : undefined;
    if (!facts) return [known, []];

    const config = deriveConfig(model.config, facts.signature);
    // With shapes unknown, so is the batch size that would be derived from them.
    const isCertain = facts.hasAllShapes || config === model.config;
    const findings = signatureFindings(config, facts.signature, model.source);
    const weightBytes = facts.dataFiles.reduce(
      (sum, name) => sum + files.sizeOf(posix.join(file, '..', name)),
      version.weightBytes ?? 0,
    );
    return [{ ...version, weightBytes, config: isCertain && findings.length === 0 ? config : undefined }, findings];
  } catch (error) {
    return [known, findingsOf(error)];
  }
}

/** Checks a SavedModel of a TensorFlow Serving archive, and gives its default signature if it has one. */
export function inspectSavedModel(files: ModelFiles, directory: string): [Signature | undefined, readonly Finding[]] {
  const file = posix.join(directory, 'saved_model.pb');
  try {
    if (!files.has(file)) return [undefined, []];
    throwIfAny(contentFindings(files, file));
    return [savedModelFacts(files, file, ['serve']).get('serving_default')?.signature, []];
  } catch (error) {
    return [undefined, findingsOf(error)];
  }
}

function readAs<T>(format: string, file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof DamagedFile)) throw error;
    return failWith(
      'FILE_DAMAGED',
      { file },
      `this is not a whole ${format}: ${error.message}`,
      'download or export it again',
    );
  }
}

function onnxFacts(files: ModelFiles, file: string): ModelFileFacts | undefined {
  // ONNX Runtime also loads a format of its own.
  const facts = file.endsWith('.ort') ? undefined : readAs('ONNX model', file, () => readOnnx(join(files.root, file)));
  throwIfAny(
    (facts?.dataFiles ?? []).flatMap((name) => {
      const path = posix.join(file, '..', name);
      if (files.has(path)) return contentFindings(files, path);
      return finding(
        'FILE_MISSING',
        { file },
        `its weights are in ${quote(name)}, which is not beside it`,
        'copy that file there too',
      );
    }),
  );
  return facts;
}

function savedModelFacts(files: ModelFiles, file: string, tags: readonly string[]): Map<string, ModelFileFacts> {
  const signatures = readAs('SavedModel', file, () => readSavedModel(join(files.root, file), tags));
  if (!signatures)
    failWith('FILE_DAMAGED', { file }, `it has no graph with the tags ${quote(tags.join())}`, 'export it for serving');

  const variables = files.filesUnder(posix.join(file, '../variables')).map(({ path }) => path);
  // One shard of several may rightly be empty.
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

function signatureFacts(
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
