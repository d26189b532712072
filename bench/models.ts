// Writes the benchmark's model repositories.
import { cpSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { assemblePipeline } from '../toolchain/pipeline/assemble';
import type { StepSpec } from '../toolchain/pipeline/spec';
import { MODELS, newFolder, writeFiles } from './files';

/** Writes a model or a repository into a folder. */
export type Write = (folder: string) => void;

export const BATCHED = 'max_batch_size: 32\ndynamic_batching {}';
export const UNBATCHED = 'max_batch_size: 0';

export const copyOf =
  (path: string): Write =>
  (folder) =>
    cpSync(path, folder, { recursive: true });

export function tensor(kind: 'input' | 'output', name: string, type: string, dims: readonly number[]): string {
  return `${kind} { name: "${name}" data_type: TYPE_${type} dims: [${dims}] }\n`;
}

export function onnxModel(file: string, config: string, name = 'm'): Write {
  return (folder) => {
    writeFiles(folder, { [`${name}/config.pbtxt`]: `backend: "onnxruntime"\n${config}\n` });
    cpSync(join(MODELS, `${file}.onnx`), join(folder, name, '1/model.onnx'));
  };
}

function pythonStep(name: string, config: string, source: string): Write {
  return (folder) =>
    writeFiles(folder, { [`${name}/config.pbtxt`]: `backend: "python"\n${config}`, [`${name}/1/model.py`]: source });
}

/** `work` is a statement that may replace `x`, which is then doubled. */
export function pythonModel(work: string, name = 'm', outputDims = [16]): Write {
  const source = `import numpy as np
import triton_python_backend_utils as pb_utils

class TritonPythonModel:
    def execute(self, requests):
        return [self.respond(pb_utils.get_input_tensor_by_name(request, "x").as_numpy()) for request in requests]

    def respond(self, x):
        ${work}
        return pb_utils.InferenceResponse([pb_utils.Tensor("y", x * 2)])
`;
  const config = `max_batch_size: 8\n${tensor('input', 'x', 'FP32', [16])}${tensor('output', 'y', 'FP32', outputDims)}`;
  return pythonStep(name, config, source);
}

interface EnsembleStep {
  readonly name: string;
  readonly write: Write;
  /** The ensemble's name for each of the step's tensors. */
  readonly inputs: Readonly<Record<string, string>>;
  readonly outputs: Readonly<Record<string, string>>;
}

function ensemble(name: string, config: string, steps: readonly EnsembleStep[]): Write {
  const maps = (kind: string, names: EnsembleStep['inputs']) =>
    Object.entries(names).map(([key, value]) => `${kind}_map { key: "${key}" value: "${value}" }`);
  const scheduling = steps.map(
    (step) =>
      `step { model_name: "${step.name}" model_version: -1 ${[...maps('input', step.inputs), ...maps('output', step.outputs)].join(' ')} }`,
  );
  return (folder) => {
    for (const { write } of steps) write(folder);
    writeFiles(folder, {
      [`${name}/config.pbtxt`]: `platform: "ensemble"\n${config}ensemble_scheduling { ${scheduling.join('\n')} }`,
      [`${name}/1/empty`]: '',
    });
  };
}

/** A Python step that makes an image tensor for an ONNX model that only averages it. */
export function handOff(height: number): Write {
  const dims = [3, height, 224];
  const make = pythonModel(`x = np.broadcast_to(x[0, 0], (1, ${dims}))`, 'make', dims);
  const config = `max_batch_size: 8\n${tensor('input', 'x', 'FP32', [16])}${tensor('output', 'y', 'FP32', [3])}`;
  return ensemble('m', config, [
    { name: 'make', write: make, inputs: { x: 'x' }, outputs: { y: 'image' } },
    {
      name: 'average',
      write: onnxModel('image', 'max_batch_size: 8', 'average'),
      inputs: { x: 'image' },
      outputs: { y: 'y' },
    },
  ]);
}

/** The same, with the Python model calling the ONNX one. */
export const CALL_WITH_IMAGE: Write = (folder) => {
  const image = 'pb_utils.Tensor("x", np.full((1, 3, 224, 224), x[0, 0]))';
  const call = `pb_utils.InferenceRequest(model_name="average", inputs=[${image}], requested_output_names=["y"])`;
  pythonModel(`x = ${call}.exec().output_tensors()[0].as_numpy()`, 'm', [3])(folder);
  onnxModel('image', 'max_batch_size: 8', 'average')(folder);
};

/** Assembles a pipeline as `ModelSource.fromPipeline` does, and returns its folder. */
async function pipelineOf(...steps: StepSpec[]): Promise<string> {
  return (await assemblePipeline({ steps }, newFolder(), {})).directory;
}

export const imagePipeline = () =>
  pipelineOf({ kind: 'image', name: 'image' }, { kind: 'model', name: 'model', path: join(MODELS, 'classifier.onnx') });

export const textPipeline = () =>
  pipelineOf(
    { kind: 'tokenizer', name: 'tokenizer', path: join(MODELS, 'tokenizer.json') },
    { kind: 'model', name: 'model', path: join(MODELS, 'encoder.onnx') },
    { kind: 'pooling', name: 'pooling', parameters: { normalize: true } },
  );

/** Triton has no built-in steps, so it gets what its users write: the same work in Python models. */
function peerStep(name: string, inputs: string, outputs: string): Write {
  return (folder) => {
    const source = readFileSync(`bench/steps/${name}_step.py`, 'utf8');
    pythonStep(name, `${UNBATCHED}\n${inputs}${outputs}`, source)(folder);
    cpSync(join(MODELS, 'tokenizer.json'), join(folder, name, '1/tokenizer.json'));
  };
}

const same = (...names: string[]) => Object.fromEntries(names.map((name) => [name, name]));

const IMAGE = tensor('input', 'image', 'STRING', [-1]);

export const IMAGE_ENSEMBLE = ensemble('pipeline', IMAGE + tensor('output', 'y', 'FP32', [-1, 1000]), [
  {
    name: 'image',
    write: peerStep('image', IMAGE, tensor('output', 'x', 'FP32', [-1, 3, 224, 224])),
    inputs: same('image'),
    outputs: same('x'),
  },
  { name: 'model', write: onnxModel('classifier', BATCHED, 'model'), inputs: same('x'), outputs: same('y') },
]);

const TOKENS = ['input_ids', 'attention_mask', 'token_type_ids'];
const [TEXT, EMBEDDING] = [tensor('input', 'text', 'STRING', [-1]), tensor('output', 'embedding', 'FP32', [-1, 384])];
const POOLED = tensor('input', 'y', 'FP32', [-1, -1, 384]) + tensor('input', 'attention_mask', 'INT64', [-1, -1]);

export const TEXT_ENSEMBLE = ensemble('pipeline', TEXT + EMBEDDING, [
  {
    name: 'tokenizer',
    write: peerStep('tokenizer', TEXT, TOKENS.map((name) => tensor('output', name, 'INT64', [-1, -1])).join('')),
    inputs: same('text'),
    outputs: same(...TOKENS),
  },
  { name: 'model', write: onnxModel('encoder', BATCHED, 'model'), inputs: same(...TOKENS), outputs: same('y') },
  {
    name: 'pooling',
    write: peerStep('pooling', POOLED, EMBEDDING),
    inputs: same('y', 'attention_mask'),
    outputs: same('embedding'),
  },
]);

/** Returns the config that Triton's guide advises for CPU throughput: one instance per core, with one thread each. */
export function tuningFor(config: string): string {
  if (config.includes('ensemble_scheduling')) return '';
  const threads = config.includes('onnxruntime')
    ? 'parameters { key: "intra_op_thread_count" value { string_value: "1" } }'
    : '';
  return `\ninstance_group { count: ${availableParallelism()} kind: KIND_CPU }\n${threads}\n`;
}
