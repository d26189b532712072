import fc from 'fast-check';
import { expect, test } from 'vitest';
import { configFrom } from '../../core/config/parse';
import { elementCount } from '../../core/config/shapes';
import { decodeRequest } from '../../runtime/protocol/decode';
import { encodeResponse } from '../../runtime/protocol/encode';
import { piecesOf } from '../../runtime/protocol/response-text';
import { configTypeOf, type Datatype } from '../../runtime/tensors/datatypes';
import { bitsOfHalf, widenHalves } from '../../runtime/tensors/half';
import { bufferOf, dataOf } from '../../runtime/tensors/tensor';

fc.configureGlobal({ seed: 20_261_231, numRuns: 400 });

const whole = (bits: bigint, isSigned: boolean) =>
  fc.bigInt(isSigned ? -(2n ** (bits - 1n)) : 0n, 2n ** (isSigned ? bits - 1n : bits) - 1n).map(String);

/** The JSON text of one element, for each datatype that both forms take. */
const ELEMENTS: Record<string, fc.Arbitrary<string>> = {
  BOOL: fc.boolean().map(String),
  UINT8: whole(8n, false),
  INT16: whole(16n, true).map((digits) => `${digits}.0`),
  UINT32: whole(32n, false),
  INT64: fc.oneof(whole(64n, true), whole(16n, true)),
  UINT64: whole(64n, false),
  FP32: fc.float().map(String),
  FP64: fc.double().map(String),
  BYTES: fc
    .oneof(fc.string({ unit: 'binary' }), fc.constantFrom('"x":[1]', '],[', 'NaN'))
    .map((text) => JSON.stringify(text)),
};

const tensors = fc
  .tuple(
    fc.constantFrom(...Object.keys(ELEMENTS)),
    fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 4 }),
  )
  .chain(([datatype, shape]) => {
    const values = fc.array(ELEMENTS[datatype], { minLength: elementCount(shape), maxLength: elementCount(shape) });
    return fc.record({ datatype: fc.constant(datatype as Datatype), shape: fc.constant(shape), values });
  });

function nest(values: string[], [size, ...rest]: number[], comma = ','): string {
  if (size === undefined) return values[0];
  const step = values.length / size;
  return `[${Array.from({ length: size }, (_, at) => nest(values.slice(at * step, (at + 1) * step), rest, comma)).join(comma)}]`;
}

function decode(json: string, datatype: Datatype, rank: number) {
  const config = configFrom({ input: [{ name: 'x', data_type: configTypeOf(datatype), dims: Array(rank).fill(-1) }] });
  return decodeRequest(Buffer.from(json), 'application/json', config);
}

function encode({ request, formats }: ReturnType<typeof decode>): string {
  const data = { modelName: 'm', version: 1, isBatched: false, labels: [], response: { tensors: request.tensors } };
  return Buffer.concat(piecesOf(encodeResponse(data, formats, 2 ** 20).body)).toString();
}

/** This much padding sends a body to the number scanner. */
const PADDING = ' '.repeat(1024);

test('plain JSON and KServe give the same tensors, and the same values back', () => {
  fc.assert(
    fc.property(tensors, fc.constantFrom('', PADDING), fc.constantFrom(',', ' ,\n'), (tensor, padding, comma) => {
      const { datatype, shape, values } = tensor;
      const head = `"name":"x","datatype":"${datatype}","shape":[${shape}]`;
      const kserve = decode(`{"inputs":[{${head},"data":[${values}]}]}`, datatype, shape.length);
      const plain = decode(`{"x": ${nest(values, shape, comma)}}${padding}`, datatype, shape.length);
      expect(plain.request.tensors).toEqual(kserve.request.tensors);

      const flat = /"data":\[(.*)\]\}\]\}$/s.exec(encode(kserve))[1].match(/"(?:\\.|[^"\\])*"|[^,]+/gs);
      expect(encode(plain)).toBe(`{"x":${nest(flat, shape)}}`);
    }),
  );
});

test('the number scanner and the general decoder agree on any nesting', () => {
  const { list } = fc.letrec((tie) => ({
    list: fc.array(fc.oneof({ maxDepth: 3 }, fc.nat(9), tie('list')), { maxLength: 2 }),
  }));
  const outcome = (json: string, rank: number) => {
    try {
      return decode(json, 'FP32', rank).request.tensors;
    } catch (error) {
      return error.message;
    }
  };
  fc.assert(
    fc.property(list, fc.integer({ min: 1, max: 3 }), (x, rank) => {
      expect(outcome(JSON.stringify({ x }) + PADDING, rank)).toEqual(outcome(JSON.stringify({ x }), rank));
    }),
    { numRuns: 2000 },
  );
});

test.each([
  ['FP16', 0x7c00],
  ['BF16', 0x7f80],
] as const)('every %s value is kept, and those between two go to the nearer or the even one', (datatype, infinity) => {
  const bytes = bufferOf(Uint16Array.from({ length: infinity }, (_, bits) => bits));
  const values = dataOf(widenHalves({ name: 'x', datatype, shape: [infinity], bytes })) as Float32Array;
  const wrong = [...values.subarray(0, -1).keys()].filter((bits) => {
    const middle = (values[bits] + values[bits + 1]) / 2;
    const got = [-values[bits], middle * (1 - 1e-12), middle, middle * (1 + 1e-12)].map((v) => bitsOfHalf(v, datatype));
    return got.join() !== [bits | 0x8000, bits, bits + (bits % 2), bits + 1].join();
  });
  expect(wrong).toEqual([]);
  expect([Number.POSITIVE_INFINITY, 1e39].map((value) => bitsOfHalf(value, datatype))).toEqual([infinity, undefined]);
});
