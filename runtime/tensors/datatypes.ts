/** The array that holds a tensor's elements, for each datatype. */
export interface TensorData {
  /** 0 or 1 for each element. */
  BOOL: Uint8Array;
  UINT8: Uint8Array;
  UINT16: Uint16Array;
  UINT32: Uint32Array;
  UINT64: BigUint64Array;
  INT8: Int8Array;
  INT16: Int16Array;
  INT32: Int32Array;
  INT64: BigInt64Array;
  /** The raw bits of each element. */
  FP16: Uint16Array;
  /** The raw bits of each element. */
  BF16: Uint16Array;
  FP32: Float32Array;
  FP64: Float64Array;
  /** One run of bytes for each element. Text is UTF-8. */
  BYTES: Uint8Array[];
}

/** A datatype, by its name in requests. */
export type Datatype = keyof TensorData;

export type FixedDatatype = Exclude<Datatype, 'BYTES'>;

export const ARRAY_TYPES = {
  BOOL: Uint8Array,
  UINT8: Uint8Array,
  UINT16: Uint16Array,
  UINT32: Uint32Array,
  UINT64: BigUint64Array,
  INT8: Int8Array,
  INT16: Int16Array,
  INT32: Int32Array,
  INT64: BigInt64Array,
  FP16: Uint16Array,
  BF16: Uint16Array,
  FP32: Float32Array,
  FP64: Float64Array,
} as const;

export const DATATYPES = [...Object.keys(ARRAY_TYPES), 'BYTES'] as readonly Datatype[];

export function isDatatype(name: unknown): name is Datatype {
  return DATATYPES.includes(name as Datatype);
}

export function datatypeOf(configType: string): Datatype {
  return configType === 'TYPE_STRING' ? 'BYTES' : (configType.slice('TYPE_'.length) as Datatype);
}

export function configTypeOf(datatype: Datatype): `TYPE_${string}` {
  return datatype === 'BYTES' ? 'TYPE_STRING' : `TYPE_${datatype}`;
}
