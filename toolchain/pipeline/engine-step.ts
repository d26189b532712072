// A step that is a model file with no config, which is written for it from what the file declares.

import { basename, dirname, extname, join } from 'node:path';
import { throwIfAny } from '../../core/base/findings';
import { quote, quoteAll } from '../../core/base/text';
import type { TensorSignature } from '../../core/config/signature';
import { contentFindings } from '../../core/files/content';
import { ModelFiles } from '../../core/files/model-files';
import { readTorchFile } from '../../core/files/torch-file';
import { dali } from '../../core/formats/dali';
import { onnx } from '../../core/formats/onnx';
import { readOnnx } from '../../core/formats/onnx/model-file';
import { tensorflow } from '../../core/formats/tensorflow';
import { SAVED_MODEL_FILE, savedModelFacts } from '../../core/formats/tensorflow/checks';
import { tensorrt } from '../../core/formats/tensorrt';
import { torchscript } from '../../core/formats/torchscript';
import { assertTorchscript } from '../../core/formats/torchscript/checks';
import { type ModelFileFacts, readAs } from '../../core/model/inspect-versions';
import { requestDatatype } from '../../core/model/sample-values';
import { inFolderOfLinks } from './links';
import { type Port, refuse, withDeclared } from './ports';
import { DEFAULT_BATCH_SIZE, type ReadStep } from './read-step';
import type { StepSpec } from './spec';
import { torchscriptTensors } from './torchscript-tensors';

/** The format of each kind of model file, and the name that the file has in Triton's layout. */
const ENGINES: Readonly<Record<string, readonly [{ readonly backend: string }, string]>> = {
  '.onnx': [onnx, 'model.onnx'],
  '.pt': [torchscript, 'model.pt'],
  '.pth': [torchscript, 'model.pt'],
  '.torchscript': [torchscript, 'model.pt'],
  '.pb': [tensorflow, 'model.graphdef'],
  '.graphdef': [tensorflow, 'model.graphdef'],
  '.plan': [tensorrt, 'model.plan'],
  '.engine': [tensorrt, 'model.plan'],
  '.trt': [tensorrt, 'model.plan'],
  '.dali': [dali, 'model.dali'],
};

export function isEngineFile(path: string): boolean {
  return extname(path).toLowerCase() in ENGINES;
}

interface Reading {
  readonly facts?: ModelFileFacts;
  /** For a file that tells the names of its tensors, and not their types. */
  readonly named?: Record<'inputs' | 'outputs', Port[]>;
  /** What goes into the version folder. */
  readonly links: Readonly<Record<string, string>>;
}

export async function readEngine(spec: StepSpec, file: string, scratch: string): Promise<ReadStep> {
  const [{ backend }, fileName] = ENGINES[extname(file).toLowerCase()] as (typeof ENGINES)[string];
  const { facts, named, links } =
    basename(file) === SAVED_MODEL_FILE ? readSavedModel(spec, file) : await readFile(file, fileName, scratch);
  const portsOf = (kind: 'input' | 'output') => {
    const read = facts?.signature[kind].map((tensor) => fixedPort(tensor, facts)) ?? named?.[`${kind}s`] ?? [];
    const ports = withDeclared(spec, kind, read, facts || kind === 'input' ? 'all' : 'guessed');
    // Only TorchScript takes whatever it is given. The other engines check their config against the file as they load.
    const vague = named ? undefined : ports.find(({ shape }) => !shape);
    if (vague)
      refuse(
        spec,
        `the shape of ${kind} ${quote(vague.name)} cannot be read from its file`,
        `give it in ${kind}Types, as in 'FP32[-1, 10]'`,
      );
    return named ? ports : ports.map((port) => ({ ...port, isFixed: true }));
  };
  const [inputs, outputs] = [portsOf('input'), portsOf('output')];
  const batchSize = batchSizeOf(spec, [...inputs, ...outputs]);
  const withRows = (ports: Port[]) =>
    ports.map((port) => (batchSize > 0 && port.shape ? { ...port, shape: port.shape.with(0, -1) } : port));
  return {
    spec,
    modelName: spec.name,
    inputs: withRows(inputs),
    outputs: () => withRows(outputs),
    batchSize,
    keepsRowsApart: batchSize > 0,
    config: { backend, dynamic_batching: batchSize > 1 ? {} : undefined },
    links: Object.fromEntries(Object.entries(links).map(([path, source]) => [`${spec.name}/1/${path}`, source])),
  };
}

function fixedPort({ name, dataType, shape }: TensorSignature, { hasAllShapes }: ModelFileFacts): Port {
  return {
    name,
    datatypes: [requestDatatype(dataType)],
    shape: shape.length > 0 || hasAllShapes ? shape : undefined,
    isFixed: true,
  };
}

/** A model that was exported for exactly one row gets its rows one at a time. */
function batchSizeOf(spec: StepSpec, ports: readonly Port[]): number {
  const { maxBatchSize } = spec;
  const sizes = ports.map(({ shape }) => shape && (shape[0] ?? 0));
  if (sizes.every((size) => size === -1)) return maxBatchSize ?? DEFAULT_BATCH_SIZE;
  const fixed = ports.find(({ shape }) => shape && shape[0] !== -1);
  if (fixed && (maxBatchSize ?? 0) > 1)
    refuse(
      spec,
      `maxBatchSize is ${maxBatchSize}, but the first dimension of ${quote(fixed.name)} is fixed`,
      'remove it, or export the model with a dynamic batch axis',
    );
  return maxBatchSize ?? (sizes.every((size) => size === 1) ? 1 : 0);
}

function readFile(file: string, fileName: string, scratch: string): Promise<Reading> {
  const links = { [fileName]: file };
  return inFolderOfLinks(links, scratch, async (files) => {
    throwIfAny(contentFindings(files, fileName));
    if (fileName === 'model.pt') {
      assertTorchscript(files, fileName, 'load it in a Step.script');
      const saved = readTorchFile(files, fileName);
      return { links, named: saved && (await torchscriptTensors(file, saved)) };
    }
    const facts = fileName === onnx.loneFile ? readAs(files, 'ONNX model', fileName, () => readOnnx(file)) : undefined;
    const weights = facts?.dataFiles.map((name) => [name, join(dirname(file), name)]) ?? [];
    return { facts, links: { ...links, ...Object.fromEntries(weights) } };
  });
}

function readSavedModel(spec: StepSpec, file: string): Reading {
  const folder = dirname(file);
  const signatures = savedModelFacts(new ModelFiles(folder), SAVED_MODEL_FILE, ['serve']);
  const [only, ...others] = signatures.values();
  const facts = others.length === 0 ? only : signatures.get('serving_default');
  if (!facts)
    refuse(
      spec,
      `the SavedModel has the signatures ${quoteAll([...signatures.keys()])}`,
      'save one as serving_default',
    );
  return { facts, links: { 'model.savedmodel': folder } };
}
