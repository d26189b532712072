import { type ErrorCode, messageOf, ServingError } from '../../core/base/errors';
import { plural, quote, suggest } from '../../core/base/text';
import { elementCount, formatShape } from '../../core/config/shapes';
import { parametersOf } from '../../core/config/types';
import type { Datatype, Step, StepRequest, Tensor, TensorRecord, Tensors } from '../step';
import { ARRAY_TYPES, isDatatype } from '../tensors/datatypes';
import type { ModelRequest, ModelResult } from '../tensors/inference';
import { dataOf, type RawTensor, toBytes } from '../tensors/tensor';
import type { CallModel, Grouping, LoadedModel, ModelSpec } from './backend';

/** When a step's call to another model fails in one of these ways, the step is at fault and its caller is not. */
const BAD_CALL_CODES: readonly ErrorCode[] = [
  'MODEL_NOT_FOUND',
  'INPUT_UNKNOWN',
  'INPUT_MISSING',
  'INPUT_DATATYPE',
  'OUTPUT_UNKNOWN',
];

/** A built-in step's requests share a message when each takes less time than a message does. */
const BUILT_IN_GROUPING: Grouping = { maxBytes: 2 ** 22, maxMs: 4 };

export async function loadBuiltInStep(run: Step<unknown>['run'], spec: ModelSpec): Promise<LoadedModel> {
  return { ...(await loadStep({ run }, spec, toBytes)), grouping: BUILT_IN_GROUPING };
}

export async function loadUserStep(step: Step<unknown>, spec: ModelSpec): Promise<LoadedModel> {
  return { ...(await loadStep(step, spec, copyBytes)), mayKeepTensors: true };
}

/** The user's code may reuse its array while the frame is still being written. */
function copyBytes(data: Tensor['data']): Buffer {
  return Array.isArray(data) ? toBytes(data) : Buffer.from(toBytes(data));
}

/** Wraps a step as a model. The requests of a batch run concurrently and fail independently. */
async function loadStep(step: Step<unknown>, spec: ModelSpec, bytesOf: typeof copyBytes): Promise<LoadedModel> {
  const model = { name: spec.config.name, directory: spec.versionDirectory, parameters: parametersOf(spec.config) };
  const state = await step.load?.(model);

  const runRequest = async (request: ModelRequest, call: CallModel): Promise<ModelResult> => {
    try {
      return { tensors: toRaw(await step.run(stepRequest(request, call), state), 'run() must return', bytesOf) };
    } catch (error) {
      return { tensors: [], error: classifyError(error).toData() };
    }
  };
  return {
    execute: (requests, call) => Promise.all(requests.map((request) => runRequest(request, call))),
    unload: async () => step.unload?.(state),
  };
}

function classifyError(error: unknown): ServingError {
  if (error instanceof ServingError)
    return BAD_CALL_CODES.includes(error.code)
      ? new ServingError('MODEL_FAILED', error.message, { cause: error })
      : error;
  // The class is matched by name, because a step may bundle its own copy of it.
  if (error instanceof Error && error.name === 'InputError')
    return new ServingError('MODEL_REJECTED_INPUT', error.message, { cause: error });
  console.error(error);
  return new ServingError('MODEL_FAILED', messageOf(error), { cause: error });
}

function stepRequest(request: ModelRequest, callModel: CallModel): StepRequest {
  return {
    id: request.id ?? '',
    parameters: Object.fromEntries(
      Object.entries(request.parameters).map(([key, value]) => [
        key,
        typeof value !== 'object' ? value : /^-?\d+$/.test(value.digits) ? value.digits : Number(value.digits),
      ]),
    ),
    inputs: toStepTensors(request.tensors),
    async call(model, inputs, { outputs = [], version } = {}) {
      const result = await callModel(model, version, {
        tensors: toRaw(inputs, 'call() takes', copyBytes),
        outputs,
        parameters: {},
      });
      if (result.error) throw ServingError.fromData(result.error);
      return toStepTensors(result.tensors);
    },
  };
}

function toStepTensors(tensors: readonly RawTensor[]): Tensors {
  const names = tensors.map((tensor) => tensor.name);
  return {
    names,
    get<T extends Datatype>(name: string, datatype?: T): Tensor<T> {
      const found = tensors.find((tensor) => tensor.name === name);
      if (!found) throw new Error(`there is no tensor ${quote(name)}; ${suggest(name, names)}`);
      if (datatype && found.datatype !== datatype)
        throw new Error(`tensor ${quote(name)} is ${found.datatype}, not ${datatype}`);
      return { datatype: found.datatype, shape: found.shape, data: dataOf(found) } as Tensor<T>;
    },
  };
}

/**
 * Validates and serialises the tensors that a step produced. Steps are not type-checked, so any value can arrive here.
 */
function toRaw(tensors: TensorRecord, rule: string, bytesOf: typeof copyBytes): RawTensor[] {
  if (typeof tensors !== 'object' || tensors === null)
    throw new Error(`${rule} an object of tensors by name, got ${tensors}`);
  return Object.entries(tensors).map(([name, tensor]) => {
    if (!isTensor(tensor))
      throw new Error(`${quote(name)} is not a tensor; make it with tensor(datatype, shape, values)`);
    const { datatype, shape, data } = tensor;
    if (data.length !== elementCount(shape)) {
      const needed = plural(elementCount(shape), 'value');
      throw new Error(
        `tensor ${quote(name)} has shape ${formatShape(shape)}, which takes ${needed}, got ${data.length}`,
      );
    }
    return { name, datatype, shape, bytes: bytesOf(data) };
  });
}

function isTensor(value: Partial<Tensor> | undefined): value is Tensor {
  const { datatype, shape, data } = value ?? {};
  if (!isDatatype(datatype) || !Array.isArray(shape) || !shape.every((size) => Number.isInteger(size) && size >= 0))
    return false;
  if (datatype === 'BYTES') return Array.isArray(data) && data.every((element) => element instanceof Uint8Array);
  return data instanceof ARRAY_TYPES[datatype];
}
