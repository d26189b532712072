// Lists the benchmark's workloads, each with its peer and its target.
import { readFileSync } from 'node:fs';
import {
  BATCHED,
  CALL_WITH_IMAGE,
  copyOf,
  handOff,
  IMAGE_ENSEMBLE,
  imagePipeline,
  onnxModel,
  pythonModel,
  TEXT_ENSEMBLE,
  textPipeline,
  UNBATCHED,
  type Write,
} from './models';
import {
  binaryRequest,
  floats,
  imageRequest,
  jsonRequest,
  plainRequest,
  type Request,
  SMALL_REQUEST,
  sentences,
} from './requests';

export interface Workload {
  readonly name: string;
  readonly title: string;
  readonly connections: number;
  /** The peer. With `container`, it is the serving code of the AWS container that the workload is named after. */
  readonly against: 'triton' | 'torchserve' | 'container';
  /** The throughput that we aim for, over that of the peer with the faster of its defaults and its tuning. */
  readonly target: number;
  /** The name of the model that receives the requests. */
  readonly model: string;
  /** These are sent in turn. */
  readonly requests: readonly Request[];
  readonly write: Write;
  /** Returns a folder that smserve gets in place of the peer's, because it has the same steps built in. */
  readonly pipeline?: () => Promise<string>;
  /** How far two servers' numbers may differ. */
  readonly tolerance?: number;
  /** Set where a request takes so long that a stable rate needs longer rounds. */
  readonly isSlow?: true;
}

const PHOTO = readFileSync('examples/photos/cat.jpg');

const texts = (...data: string[]) => jsonRequest('BYTES', [data.length, 1], data, 'text');
const tokens = (value: (index: number) => number) =>
  BigInt64Array.from({ length: 128 }, (_, index) => BigInt(value(index)));

/** Sixteen different rows of 16 features. */
const ROWS = Array.from({ length: 16 }, (_, row) => [...floats(256).subarray(16 * row, 16 * (row + 1))]);

export const FOREST_REQUESTS = ROWS.map((row) => plainRequest('application/json', JSON.stringify([row])));

function workload(
  name: string,
  title: string,
  connections: number,
  target: number,
  write: Write,
  requests: Request | Request[],
  more: Partial<Workload> = {},
): Workload {
  const common = { model: 'm', against: 'triton' } as const;
  return { name, title, connections, target, write, requests: [requests].flat(), ...common, ...more };
}

/** The archive is made later, by the container's own Python. */
function inContainer(name: string, title: string, connections: number, target: number, requests: Request[]): Workload {
  return workload(name, title, connections, target, () => {}, requests, { against: 'container' });
}

export const WORKLOADS: readonly Workload[] = [
  workload('handoff0', 'Python hands 3 KB to ONNX', 8, 2, handOff(1), SMALL_REQUEST),
  workload('handoff', 'Python hands 600 KB to ONNX', 8, 1.25, handOff(224), SMALL_REQUEST),
  workload('handoff10', 'Python hands 6 MB to ONNX', 8, 1.25, handOff(2240), SMALL_REQUEST),
  workload('call', 'Python calls ONNX with 600 KB', 8, 1.25, CALL_WITH_IMAGE, SMALL_REQUEST),
  workload('jpeg', 'JPEG, image step, model', 8, 1, IMAGE_ENSEMBLE, binaryRequest('BYTES', [1], { image: [PHOTO] }), {
    model: 'pipeline',
    pipeline: imagePipeline,
    // libvips and Pillow round differently as they resize.
    tolerance: 1e-2,
  }),
  workload(
    'text',
    'Text, tokenizer, model, pooling',
    32,
    1,
    TEXT_ENSEMBLE,
    sentences(8, 100).map((text) => binaryRequest('BYTES', [1], { text: [Buffer.from(text)] })),
    { model: 'pipeline', pipeline: textPipeline },
  ),
  workload('binary', 'ONNX, 600 KB of FP32, binary', 8, 1.25, onnxModel('image', UNBATCHED), imageRequest('binary')),
  workload('json', 'ONNX, 600 KB of FP32, as JSON', 8, 2, onnxModel('image', UNBATCHED), imageRequest('json')),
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
  workload('tiny', 'ONNX, 16 floats', 32, 1.25, onnxModel('tiny', BATCHED), SMALL_REQUEST),
  workload('layers', 'ONNX, four 512-wide layers', 32, 1.1, onnxModel('layers', BATCHED), SMALL_REQUEST),
  workload('python', 'Python, 16 floats', 32, 2, pythonModel('pass'), SMALL_REQUEST),
  workload('busy', 'Python, CPU-bound', 8, 1, pythonModel('sum(i * i for i in range(100_000))'), SMALL_REQUEST),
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
    1,
    onnxModel('minilm', UNBATCHED),
    binaryRequest('INT64', [1, 128], {
      input_ids: tokens((index) => 1000 + index),
      attention_mask: tokens(() => 1),
      token_type_ids: tokens(() => 0),
    }),
    { isSlow: true },
  ),
  workload('resnet', 'ResNet-18 as ONNX', 8, 1, onnxModel('resnet', UNBATCHED), imageRequest('binary'), {
    isSlow: true,
  }),
  workload(
    'handler',
    'ResNet-18 behind model_fn, a JPEG',
    4,
    1,
    copyOf('examples/pytorch-handler/model'),
    plainRequest('image/jpeg', PHOTO),
    { against: 'torchserve', isSlow: true },
  ),
  inContainer(
    'xgboost',
    'XGBoost, 200 trees, a CSV row',
    32,
    5,
    ROWS.map((row) => plainRequest('text/csv', row.join())),
  ),
  inContainer('sklearn', 'scikit-learn, 50 trees, a JSON row', 32, 5, FOREST_REQUESTS),
  {
    ...inContainer(
      'huggingface',
      'DistilBERT, a sentence',
      16,
      2,
      sentences(6, 18).map((inputs) => plainRequest('application/json', JSON.stringify({ inputs }))),
    ),
    isSlow: true,
  },
];
