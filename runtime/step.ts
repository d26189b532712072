/// <reference path="../core/formats/javascript/ambient.ts" preserve="true" />
/**
 * The API for pipeline steps written in TypeScript or JavaScript, imported as `cdk-sagemaker-serving/step`.
 * The runtime provides this module, so an archive needs no `node_modules` for it.
 */
import { ARRAY_TYPES, type Datatype, type TensorData } from './tensors/datatypes';

export type { Datatype, TensorData };

/** An array with a datatype and a shape. */
export interface Tensor<T extends Datatype = Datatype> {
  /** The type of its elements. */
  readonly datatype: T;
  /** Its sizes. For a model with a `max_batch_size`, the first is the number of rows in the request. */
  readonly shape: readonly number[];
  /** Its elements, flat and row-major. */
  readonly data: TensorData[T];
}

/** Tensors by name, as a step returns them or passes them to another model. */
export type TensorRecord = Readonly<Record<string, Tensor>>;

/** The tensors that a step was given, by its caller or by a model that it called. */
export interface Tensors {
  /** The names of the tensors that are present. An optional input may not be. */
  readonly names: readonly string[];
  /** Returns one tensor. It throws if that is absent, or if it has another datatype than the one given. */
  get<T extends Datatype = Datatype>(name: string, datatype?: T): Tensor<T>;
}

/** Options for calling another model. */
export interface CallOptions {
  /**
   * The outputs to compute.
   * @default - all
   */
  readonly outputs?: readonly string[];
  /**
   * The version to call.
   * @default - the newest that is served
   */
  readonly version?: number;
}

/** One request to a step. */
export interface StepRequest {
  /** The inputs, already checked against the step's declared types. */
  readonly inputs: Tensors;
  /** The `id` that the caller sent, or an empty string. */
  readonly id: string;
  /** The `parameters` that the caller sent. An integer that is too long for a number is its digits, as a string. */
  readonly parameters: Readonly<Record<string, string | number | boolean>>;
  /** Calls another model of the same archive. It rejects with that model's error. */
  call(model: string, inputs: TensorRecord, options?: CallOptions): Promise<Tensors>;
}

/** What a step is told about itself when it loads. */
export interface StepModel {
  /** The model's name. */
  readonly name: string;
  /** The folder of this version, which holds the step's file. It is read-only on SageMaker. */
  readonly directory: string;
  /** The `parameters` of its `config.pbtxt`. */
  readonly parameters: Readonly<Record<string, string>>;
}

/** A step: the default export of a `model.ts` or `model.js`. */
export interface Step<State = undefined> {
  /**
   * Runs once in each worker, before any request. What it returns is passed to `run`.
   * @default - the state is undefined
   */
  load?(model: StepModel): State | Promise<State>;
  /** Handles one request, and returns the step's outputs. */
  run(request: StepRequest, state: State): TensorRecord | Promise<TensorRecord>;
  /**
   * Runs once in each worker, after its last request.
   * @default - nothing runs
   */
  unload?(state: State): void | Promise<void>;
}

/** Returns the step as it is. It exists so that TypeScript infers the type of the state. */
export function defineStep<State = undefined>(step: Step<State>): Step<State> {
  return step;
}

/** Throw this when the request is at fault: the caller gets status 400 and the message. Other errors give 500. */
export class InputError extends Error {
  /** The name of this kind of error. */
  override readonly name = 'InputError';
}

/** What an element of each datatype can be made from. */
export type TensorValue<T extends Datatype> = T extends 'BYTES'
  ? string | Uint8Array
  : T extends 'BOOL'
    ? boolean | number
    : T extends 'INT64' | 'UINT64'
      ? bigint | number
      : number;

/** Makes a tensor from flat, row-major values. Strings become UTF-8, and an integer that does not fit throws. */
export function tensor<T extends Datatype>(
  datatype: T,
  shape: readonly number[],
  values: ArrayLike<TensorValue<T>>,
): Tensor<T> {
  return { datatype, shape, data: toData(datatype, values) as TensorData[T] };
}

/** Decodes the elements of a BYTES tensor as UTF-8. */
export function texts(source: Tensor<'BYTES'>): string[] {
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  return source.data.map((element) => decoder.decode(element));
}

function toData(datatype: Datatype, values: ArrayLike<unknown>): TensorData[Datatype] {
  if (datatype === 'BYTES') {
    const encoder = new TextEncoder();
    return Array.from(values, (value) => (value instanceof Uint8Array ? value : encoder.encode(String(value))));
  }
  if (!Object.hasOwn(ARRAY_TYPES, datatype)) {
    throw new TypeError(`'${datatype}' is not a datatype; use BYTES or one of ${Object.keys(ARRAY_TYPES).join(', ')}`);
  }
  if (datatype === 'BOOL') return Uint8Array.from(values, (value) => (value ? 1 : 0));
  const ArrayType = ARRAY_TYPES[datatype];
  if (values instanceof ArrayType) return values;
  const data = new ArrayType(values.length);
  const isLong = datatype === 'INT64' || datatype === 'UINT64';
  const isFloat = datatype === 'FP32' || datatype === 'FP64';
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    const element = !isLong ? Number(value) : Number.isInteger(Number(value)) ? BigInt(value as number) : undefined;
    if (element !== undefined) data[index] = element;
    // A typed array would silently wrap or truncate it.
    if (!isFloat && data[index] !== element)
      throw new RangeError(`${datatype} cannot hold ${value}, at index ${index}`);
  }
  return data;
}
