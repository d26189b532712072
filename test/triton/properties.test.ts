import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { ServingError } from '../../core/base/errors';
import { binaryContentType } from '../../core/base/platform';
import { configFrom } from '../../core/config/parse';
import { elementCount } from '../../core/config/shapes';
import { decodeRequest } from '../../runtime/protocol/decode';
import { encodeResponse } from '../../runtime/protocol/encode';
import { fitsInJson } from '../../runtime/protocol/json-data';
import { piecesOf } from '../../runtime/protocol/response-text';
import { ARRAY_TYPES, DATATYPES } from '../../runtime/tensors/datatypes';
import { bufferOf, dataOf, joinRows, type RawTensor, splitRows, toBytes } from '../../runtime/tensors/tensor';
import { FrameReader, writeFrame } from '../../runtime/workers/frames';
import { declare, onnxModel, pythonModel } from '../support/models';
import { forModel, input, type Server, serve } from '../support/server';

fc.configureGlobal({ seed: 20_261_225, numRuns: 500 });

const config = configFrom({});

/** Generates tensor bytes that cover every bit pattern of the datatype. */
function bytesOf(datatype: string, count: number): fc.Arbitrary<Buffer> {
  const exactly = (length: number) => ({ minLength: length, maxLength: length });
  if (datatype === 'BOOL') return fc.uint8Array({ ...exactly(count), max: 1 }).map(bufferOf);
  if (datatype !== 'BYTES')
    return fc.uint8Array(exactly(count * ARRAY_TYPES[datatype].BYTES_PER_ELEMENT)).map(bufferOf);
  const element = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('NaN', '12345678901234567', '\\"', '\ufeff'),
    fc.uint8Array(),
  );
  return fc
    .array(
      element.map((value) => Buffer.from(value)),
      exactly(count),
    )
    .map(toBytes);
}

const anyTensor: fc.Arbitrary<RawTensor> = fc
  .record({
    name: fc.string({ unit: 'binary' }),
    datatype: fc.constantFrom(...DATATYPES),
    shape: fc.array(fc.nat(4), { minLength: 1, maxLength: 3 }),
  })
  .chain((head) => bytesOf(head.datatype, elementCount(head.shape)).map((bytes) => ({ ...head, bytes })));
const anyTensors = fc.uniqueArray(anyTensor, { selector: ({ name }) => name, maxLength: 4 });

/** Encodes tensors as a request by reusing the response encoder, since the two differ only in the name of one list. */
function asRequest(tensors: RawTensor[], binary: boolean[]) {
  const listed = tensors.map(({ name }, index) => ({ name, binary: binary[index] || undefined }));
  const responseData = { modelName: 'm', version: 1, isBatched: false, labels: [], response: { tensors } };
  const { contentType, ...encoded } = encodeResponse(responseData, { listed, others: {} }, 2 ** 30);
  const body = Buffer.concat(piecesOf(encoded.body));
  body.write(' "inputs"', body.indexOf('"outputs"'));
  return { body, contentType };
}

describe('the wire codecs', () => {
  test('any mix of JSON and binary tensors comes back with the same values', () => {
    // JSON has one NaN, so floats that went as JSON are compared by value and all else by bytes.
    const comparable = (tensor: RawTensor, binary: boolean) =>
      !binary && fitsInJson(tensor) && tensor.datatype.startsWith('FP')
        ? { ...tensor, bytes: [...dataOf(tensor)] }
        : { ...tensor };
    fc.assert(
      fc.property(anyTensors, fc.array(fc.boolean(), { minLength: 4 }), (tensors, binary) => {
        const { body, contentType } = asRequest(tensors, binary);
        const { request } = decodeRequest(body, contentType, config);
        const all = (list: readonly RawTensor[]) => list.map((tensor, index) => comparable(tensor, binary[index]));
        expect(all(request.tensors)).toEqual(all(tensors));
      }),
    );
  });

  test('a string of millions of escapes passes beside a long integer', () => {
    const id = '"'.repeat(5_000_000);
    const body = Buffer.from(`{"id": ${JSON.stringify(id)}, "inputs": [], "parameters": {"seed": 9007199254740993}}`);
    const { request } = decodeRequest(body, '', config);
    expect([request.id === id, request.parameters]).toEqual([true, { seed: { digits: '9007199254740993' } }]);
  });

  test('the special floats keep their values in JSON', () => {
    const bytes = bufferOf(new Float32Array([-0, Number.NaN, Number.NEGATIVE_INFINITY, 1e-45, 3.4028234e38]));
    const { body, contentType } = asRequest([{ name: 'x', datatype: 'FP32', shape: [5], bytes }], []);
    expect(decodeRequest(body, contentType, config).request.tensors[0].bytes).toEqual(bytes);
  });

  test("a damaged request is decoded or refused as the caller's mistake, and nothing else", () => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.constantFrom(...Buffer.from('{}[]",:-09eN\\\0\xff', 'latin1'))), {
      minLength: 1,
      maxLength: 3,
    });
    fc.assert(
      fc.property(
        anyTensors,
        fc.array(fc.boolean()),
        damage,
        fc.option(fc.nat(300)),
        (tensors, binary, changes, size) => {
          const { body, contentType } = asRequest(tensors, binary);
          for (const [position, byte] of changes) body[position % body.length] = byte;
          try {
            decodeRequest(body, size === null ? contentType : binaryContentType(size), config);
          } catch (error) {
            expect(error instanceof ServingError ? error.status : error).toBe(400);
          }
        },
      ),
      { numRuns: 3000 },
    );
  });

  test('frames arrive whole and in order, however the stream is cut', () => {
    fc.assert(
      fc.property(
        fc.array(fc.array(anyTensors, { maxLength: 2 }), { maxLength: 3 }),
        fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 }),
        (batches, cuts) => {
          const messages = batches.map((parts, id) => ({
            kind: 'execute',
            id,
            parts: parts.map((tensors) => ({ tensors })),
          }));
          const chunks: Buffer[] = [];
          const stream = Object.assign(new PassThrough(), { write: (chunk: Buffer) => chunks.push(chunk) > 0 });
          for (const message of messages) writeFrame(stream, message);
          const [bytes, received] = [Buffer.concat(chunks), []];
          const frames = new FrameReader((message) => received.push(message));
          for (let [offset, turn] = [0, 0]; offset < bytes.length; offset += cuts[turn++ % cuts.length])
            frames.read(bytes.subarray(offset, offset + cuts[turn % cuts.length]));
          expect(received).toEqual(messages);
        },
      ),
    );
  });

  test('rows that are joined split into the same tensors', () => {
    const alike = fc
      .tuple(fc.constantFrom(...DATATYPES), fc.array(fc.nat(3), { maxLength: 2 }))
      .chain(([datatype, dims]) => {
        const tensor = fc.integer({ min: 1, max: 3 }).chain((rows) =>
          bytesOf(datatype, rows * elementCount(dims)).map((bytes) => ({
            name: 'x',
            datatype,
            shape: [rows, ...dims],
            bytes,
          })),
        );
        return fc.array(tensor, { minLength: 1, maxLength: 5 });
      });
    fc.assert(
      fc.property(alike, (tensors) => {
        expect(
          splitRows(
            joinRows(tensors as [RawTensor]),
            tensors.map(({ shape }) => shape[0]),
          ),
        ).toEqual(tensors);
      }),
    );
  });
});

describe("batching never mixes up or loses a caller's rows", () => {
  const BATCHING =
    'max_batch_size: 8 instance_group { count: 2 } dynamic_batching { preferred_batch_size: [3, 6] max_queue_delay_microseconds: 2000 }';
  let server: Server;
  beforeAll(async () => {
    const python =
      'return pb_utils.InferenceResponse([pb_utils.Tensor("y", x), pb_utils.Tensor("rows", x * 0 + sum(len(r.inputs()[0].as_numpy()) for r in self.batch))])';
    const tensors =
      declare('input', 'x', 'INT32') + declare('output', 'y', 'INT32') + declare('output', 'rows', 'INT32');
    server = await serve(
      { ...onnxModel('onnx', 'batch_size', BATCHING), ...pythonModel('python', python, BATCHING + tensors) },
      { SMSERVE_DEFAULT_MODEL: 'onnx' },
    );
  });

  test.each(['onnx', 'python'])('in a real %s worker', async (model) => {
    const callers = fc.array(
      fc.record({ rows: fc.integer({ min: 1, max: 8 }), width: fc.integer({ min: 1, max: 2 }), onlyY: fc.boolean() }),
      { minLength: 4, maxLength: 24, size: 'max' },
    );
    let [next, shared] = [0, 0];
    const call = async ({ rows, width, onlyY }) => {
      const data = Array.from({ length: rows * width }, () => next++);
      const reply = await server.invoke(
        { inputs: [input('x', 'INT32', [rows, width], data)], outputs: onlyY ? [{ name: 'y' }] : [] },
        forModel(model),
      );
      expect(reply.json.outputs[0]).toMatchObject({ name: 'y', shape: [rows, width], data });
      expect(reply.json.outputs).toHaveLength(onlyY ? 1 : 2);
      const batchRows = reply.outputs.rows?.[0] ?? rows;
      expect(batchRows).toBeLessThanOrEqual(8);
      shared += Number(batchRows > rows);
    };
    await fc.assert(
      fc.asyncProperty(callers, async (requests) => void (await Promise.all(requests.map(call)))),
      { numRuns: 100 },
    );
    expect(shared).toBeGreaterThan(0);
  });
});
