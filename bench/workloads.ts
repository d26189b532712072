// Defines the benchmark's models and requests, which are the same for every server.
import { cpSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { MODELS, writeFiles } from './files';

export interface Request {
  readonly body: Buffer;
  readonly headers: Readonly<Record<string, string>>;
}

export interface Workload {
  readonly name: string;
  readonly title: string;
  readonly connections: number;
  /** The peer that smserve is compared with. `target` is the throughput ratio that we aim for. */
  readonly against: 'triton' | 'bare' | 'torchserve';
  readonly target: number;
  /** The name of the model that receives the requests. */
  readonly model: string;
  readonly request: Request;
  /** Writes the workload's model repository into a folder. */
  write(folder: string): void;
}

const AS_JSON = { 'content-type': 'application/json' };

/** Returns deterministic values that print with as many digits as NumPy's `tolist` gives a float32. */
const floats = (length: number) => Float32Array.from({ length }, (_, index) => Math.sin(index + 1));

function jsonRequest(datatype: string, shape: number[], data: unknown[], name = 'x'): Request {
  return { body: Buffer.from(JSON.stringify({ inputs: [{ name, datatype, shape, data }] })), headers: AS_JSON };
}

function binaryRequest(
  datatype: string,
  shape: number[],
  tensors: Record<string, ArrayBufferView>,
  binaryOutput = true,
): Request {
  const inputs = Object.entries(tensors).map(([name, { byteLength }]) => ({
    name,
    datatype,
    shape,
    parameters: { binary_data_size: byteLength },
  }));
  const json = Buffer.from(JSON.stringify({ inputs, parameters: { binary_data_output: binaryOutput } }));
  return {
    body: Buffer.concat([json, ...Object.values(tensors).map(({ buffer }) => Buffer.from(buffer))]),
    headers: { 'content-type': 'application/octet-stream', 'inference-header-content-length': String(json.length) },
  };
}

export function imageRequest(form: 'binary' | 'json', height = 224): Request {
  const [shape, x] = [[1, 3, height, 224], floats(3 * height * 224)];
  return form === 'binary' ? binaryRequest('FP32', shape, { x }) : jsonRequest('FP32', shape, [...x]);
}

/** A request in the binary format whose response is JSON, so that the server's time goes into writing numbers. */
export function echoRequest(length: number): Request {
  return binaryRequest('FP32', [1, length], { INPUT0: floats(length) }, false);
}

export const SMALL_REQUEST = jsonRequest('FP32', [1, 16], [...floats(16)]);

export function onnxModel(file: string, config: string, name = 'm'): (folder: string) => void {
  return (folder) => {
    writeFiles(folder, { [`${name}/config.pbtxt`]: `backend: "onnxruntime"\n${config}\n` });
    cpSync(join(MODELS, `${file}.onnx`), join(folder, name, '1/model.onnx'));
  };
}

export function pythonModel(work: string, name = 'm'): (folder: string) => void {
  const tensor = (kind: string, id: string) => `${kind} { name: "${id}" data_type: TYPE_FP32 dims: 16 }\n`;
  const source = `import triton_python_backend_utils as pb_utils

class TritonPythonModel:
    def execute(self, requests):
        return [self.respond(pb_utils.get_input_tensor_by_name(request, "x").as_numpy()) for request in requests]

    def respond(self, x):
        ${work}
        return pb_utils.InferenceResponse([pb_utils.Tensor("y", x * 2)])
`;
  const config = `backend: "python"\nmax_batch_size: 8\n${tensor('input', 'x')}${tensor('output', 'y')}`;
  return (folder) => writeFiles(folder, { [`${name}/config.pbtxt`]: config, [`${name}/1/model.py`]: source });
}

export const BATCHED = 'max_batch_size: 32\ndynamic_batching {}';
const UNBATCHED = 'max_batch_size: 0';

/** Returns the config that Triton's guide advises for CPU throughput: one instance per core, with one thread each. */
export function tuningFor(config: string): string {
  if (config.includes('ensemble_scheduling')) return '';
  const threads = config.includes('onnxruntime')
    ? 'parameters { key: "intra_op_thread_count" value { string_value: "1" } }'
    : '';
  return `\ninstance_group { count: ${availableParallelism()} kind: KIND_CPU }\n${threads}\n`;
}

const copyOf = (path: string) => (folder: string) => cpSync(path, folder, { recursive: true });
const texts = (...data: string[]) => jsonRequest('BYTES', [data.length, 1], data, 'text');
const tokens = (value: (index: number) => number) =>
  BigInt64Array.from({ length: 128 }, (_, index) => BigInt(value(index)));

function workload(
  name: string,
  title: string,
  connections: number,
  target: number,
  write: Workload['write'],
  request: Request,
  more: Partial<Workload> = {},
): Workload {
  return { name, title, connections, target, write, request, model: 'm', against: 'triton', ...more };
}

export const WORKLOADS: readonly Workload[] = [
  workload('tiny', 'ONNX, 16 floats, batched', 32, 1.25, onnxModel('tiny', BATCHED), SMALL_REQUEST),
  workload('layers', 'ONNX, four 512-wide layers, batched', 32, 1.25, onnxModel('layers', BATCHED), SMALL_REQUEST),
  workload('binary', 'ONNX, 600 KB of FP32, binary', 8, 1, onnxModel('image', UNBATCHED), imageRequest('binary')),
  workload('json', 'The same as JSON', 8, 2, onnxModel('image', UNBATCHED), imageRequest('json')),
  workload(
    'bytes',
    'ONNX, 100,000 UINT8 as JSON',
    8,
    2,
    onnxModel('bytes', UNBATCHED),
    jsonRequest(
      'UINT8',
      [1, 1e5],
      Array.from(floats(1e5), (value) => Math.floor(Math.abs(value) * 255)),
    ),
  ),
  workload('python', 'Python, 16 floats', 32, 2, pythonModel('pass'), SMALL_REQUEST),
  workload(
    'busy',
    'Python, CPU-bound',
    8,
    1.8,
    pythonModel('sum(index * index for index in range(100_000))'),
    SMALL_REQUEST,
  ),
  workload(
    'ensemble',
    'Ensemble of Python, ONNX, Python',
    32,
    2,
    copyOf('test/conformance/ensemble/repository'),
    texts('a red fox'),
    { model: 'embedder' },
  ),
  workload(
    'bls',
    'Python that calls it three times',
    32,
    2,
    copyOf('test/conformance/bls/repository'),
    texts('a', 'b c', 'd e f', 'snow', 'a red fox'),
    { model: 'batcher' },
  ),
  workload(
    'minilm',
    'MiniLM as ONNX, 128 tokens',
    8,
    0.95,
    onnxModel('minilm', UNBATCHED),
    binaryRequest('INT64', [1, 128], {
      input_ids: tokens((index) => 1000 + index),
      attention_mask: tokens(() => 1),
      token_type_ids: tokens(() => 0),
    }),
    { against: 'bare' },
  ),
  workload('resnet', 'ResNet-18 as ONNX', 8, 0.95, onnxModel('resnet', UNBATCHED), imageRequest('binary'), {
    against: 'bare',
  }),
  workload(
    'handler',
    'ResNet-18 behind model_fn, a JPEG',
    4,
    1.3,
    copyOf('examples/pytorch-handler/model'),
    { body: readFileSync('examples/photos/cat.jpg'), headers: { 'content-type': 'image/jpeg' } },
    { against: 'torchserve' },
  ),
];
