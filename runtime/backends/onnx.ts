import { isUtf8 } from 'node:buffer';
import { createRequire } from 'node:module';
import type * as Ort from 'onnxruntime-common';
import { messageOf, ServingError } from '../../core/base/errors';
import { GPU_FALLBACK_VARIABLE } from '../../core/base/platform';
import { quote } from '../../core/base/text';
import type { TensorSignature } from '../../core/config/signature';
import { parametersOf } from '../../core/config/types';
import { configTypeOf, type Datatype } from '../tensors/datatypes';
import { bufferOf, dataOf, type RawTensor, toBytes } from '../tensors/tensor';
import type { Backend, ModelSpec } from './backend';
import { executeMerged } from './merged-batch';
import { packageEntry } from './packages';

const ORT_TYPES = {
  BOOL: 'bool',
  UINT8: 'uint8',
  UINT16: 'uint16',
  UINT32: 'uint32',
  UINT64: 'uint64',
  INT8: 'int8',
  INT16: 'int16',
  INT32: 'int32',
  INT64: 'int64',
  FP16: 'float16',
  FP32: 'float32',
  FP64: 'float64',
  BYTES: 'string',
} as const;

const DATATYPES = new Map<string, Datatype>(
  Object.entries(ORT_TYPES).map(([datatype, ortType]) => [ortType, datatype as Datatype]),
);

/** Maps Triton's `optimization.graph.level` to ONNX Runtime's optimisation levels. */
const GRAPH_LEVELS: Readonly<Record<number, 'basic' | 'extended' | 'disabled'>> = {
  [-1]: 'basic',
  1: 'extended',
  2: 'disabled',
};

/** Matches the failures that a request's values cause, such as a token id beyond the vocabulary. */
const CALLER_AT_FAULT = /out of data bounds|Got invalid dimensions|Invalid rank for input/;

export function loadOnnxRuntime(entry: string): typeof Ort {
  // On Node 24 the binding fails on every FP16 tensor if it sees this class.
  Reflect.deleteProperty(globalThis, 'Float16Array');
  return createRequire(entry)(entry);
}

export const loadOnnx: Backend = async (spec) => {
  const ort = loadOnnxRuntime(packageEntry(spec, 'onnxruntime-node'));
  const session = await ort.InferenceSession.create(spec.file, sessionOptions(spec)).catch((error: unknown) => {
    throw explainGpuFailure(error);
  });

  const run = async (inputs: readonly RawTensor[], outputs: readonly string[]): Promise<RawTensor[]> => {
    const feeds = Object.fromEntries(inputs.map((input) => [input.name, toOrt(ort, input)]));
    const results = await session.run(feeds, outputs).catch((error: unknown) => {
      throw ServingError.from(error, CALLER_AT_FAULT.test(messageOf(error)) ? 'MODEL_REJECTED_INPUT' : 'MODEL_FAILED');
    });
    return Object.entries(results).map(([name, tensor]) => fromOrt(name, tensor));
  };

  return {
    signature: { input: signatureOf(session.inputMetadata), output: signatureOf(session.outputMetadata) },
    execute: (requests) => executeMerged(requests, run),
    unload: () => session.release(),
  };
};

/** ONNX Runtime buries the reason among hundreds of characters of C++ signatures. */
function explainGpuFailure(error: unknown): unknown {
  const [, number, description] = /CUDA failure (\d+): ([^;]+?) *;/.exec(messageOf(error)) ?? [];
  if (description)
    return new ServingError('LOAD_FAILED', `ONNX Runtime cannot use the GPU: CUDA error ${number}, ${description}`, {
      cause: error,
    });
  if (!/Provider_Cuda|providers_(cuda|shared)/i.test(messageOf(error))) return error;
  const [reason = messageOf(error).trim()] = /\S+: cannot open shared object file/.exec(messageOf(error)) ?? [];
  return new ServingError(
    'LOAD_FAILED',
    `ONNX Runtime cannot use the GPU (${reason}); it needs NVIDIA's driver and an image for CUDA 13, or outside one ` +
      `onnxruntime-node installed with its script, or ${GPU_FALLBACK_VARIABLE}=true to run on the CPU`,
    { cause: error },
  );
}

function sessionOptions({ config, device, threads }: ModelSpec): Ort.InferenceSession.SessionOptions {
  const parameters = parametersOf(config);
  const isOn = (key: string) => !/^(0|false|off)$/i.test(parameters[key] ?? '');
  return {
    executionProviders: device.kind === 'GPU' ? [{ name: 'cuda', deviceId: device.index }, 'cpu'] : ['cpu'],
    // An explicit count also stops ONNX Runtime from pinning every model's threads to the same cores.
    intraOpNumThreads: Number(parameters.intra_op_thread_count) || threads,
    interOpNumThreads: Number(parameters.inter_op_thread_count) || 1,
    executionMode: parameters.execution_mode === '1' ? 'parallel' : 'sequential',
    enableCpuMemArena: isOn('enable_mem_arena'),
    enableMemPattern: isOn('enable_mem_pattern'),
    graphOptimizationLevel: GRAPH_LEVELS[config.optimization?.graph?.level ?? 0] ?? 'all',
    // Threads busy-wait between the operators of a run. They must stop after it, or they would take CPU from the front
    // process and from other models.
    extra: { session: { force_spinning_stop: '1' } },
  };
}

/** Maps and sequences are left out: the binding cannot carry them, but the tensors beside them work. */
function signatureOf(values: readonly Ort.InferenceSession.ValueMetadata[]): TensorSignature[] {
  return values.flatMap((value) => {
    const datatype = value.isTensor ? DATATYPES.get(value.type) : undefined;
    if (!value.isTensor || !datatype) return [];
    return {
      name: value.name,
      dataType: configTypeOf(datatype),
      shape: value.shape.map((size) => (typeof size === 'number' && size >= 0 ? size : -1)),
    };
  });
}

function toOrt(ort: typeof Ort, tensor: RawTensor): Ort.Tensor {
  const data = dataOf(tensor);
  if (!Array.isArray(data)) {
    return new ort.Tensor(ORT_TYPES[tensor.datatype as keyof typeof ORT_TYPES], data, tensor.shape);
  }
  // The binding would silently truncate a string at a NUL, and corrupt one that is not UTF-8.
  if (data.some((element) => element.includes(0) || !isUtf8(element))) {
    throw new ServingError(
      'INPUT_DATA',
      `input ${quote(tensor.name)} goes to ONNX Runtime, which takes UTF-8 text without NUL, got other bytes`,
    );
  }
  return new ort.Tensor(
    'string',
    data.map((element) => bufferOf(element).toString()),
    tensor.shape,
  );
}

function fromOrt(name: string, { type, dims, data }: Ort.Tensor): RawTensor {
  const bytes = Array.isArray(data) ? toBytes(data.map((text) => Buffer.from(text))) : bufferOf(data);
  return { name, datatype: DATATYPES.get(type) as Datatype, shape: dims, bytes };
}
