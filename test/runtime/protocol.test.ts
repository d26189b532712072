import { beforeAll, describe, expect, test } from 'vitest';
import { declare, onnxModel, pythonModel, X_TO_Y } from '../support/models';
import { output } from '../support/processes';
import { forModel, input, row, type Server, serve } from '../support/server';

const BINARY = 'application/vnd.sagemaker-triton.binary+json;json-header-size=';
const PAIR = `max_batch_size: 4\n${declare('input', 'a', 'INT32', '1')}${declare('input', 'b', 'INT32', '1')}${declare('output', 'y', 'INT32', '1')}`;
const TEXT = `max_batch_size: 2\n${declare('input', 'x', 'STRING', '1')}${declare('output', 'y', 'STRING', '1')}`;

let server: Server;
beforeAll(async () => {
  const models = {
    ...onnxModel('double', 'double', X_TO_Y),
    ...onnxModel('divide', 'divide', PAIR),
    ...onnxModel('longs', 'longs'),
    ...pythonModel('echo', 'return x', TEXT),
  };
  server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'double', SMSERVE_MAX_BODY_MB: '8' });
});

function binary(header: object, bytes: Uint8Array, model = 'double') {
  const json = Buffer.from(JSON.stringify(header));
  return server.invoke(Buffer.concat([json, bytes]), { 'content-type': BINARY + json.length, ...forModel(model) });
}

const floats = (...values: number[]) => Buffer.from(new Float32Array(values).buffer);
const sized = (datatype: string, shape: number[], size: number) => ({
  name: 'x',
  datatype,
  shape,
  parameters: { binary_data_size: size },
});

describe('JSON', () => {
  test('nested in, flat out, with the id', async () => {
    const reply = await server.invoke({
      id: 'r"1',
      inputs: [
        input(
          'x',
          'FP32',
          [2, 2],
          [
            [1, 2],
            [3, 4.5],
          ],
        ),
      ],
    });
    expect(reply.headers.get('content-type')).toMatch(/^application\/json/);
    expect(reply.json).toEqual({
      id: 'r"1',
      model_name: 'double',
      model_version: '1',
      outputs: [{ name: 'y', datatype: 'FP32', shape: [2, 2], data: [2, 4, 6, 9] }],
    });
  });

  test.each(['application/octet-stream', 'application/json; charset=utf-8', 'text/plain', 'json', ''])(
    'is read when sent as %j',
    async (type) => {
      expect((await server.invoke(row(1), { 'content-type': type })).outputs).toEqual({ y: [2] });
    },
  );

  test('may have a byte order mark, or be UTF-16', async () => {
    const text = `\ufeff${JSON.stringify(row(1))}`;
    for (const encoding of ['utf8', 'utf16le'] as const)
      expect((await server.invoke(Buffer.from(text, encoding))).outputs).toEqual({ y: [2] });
  });

  describe('text that is not valid in its encoding', () => {
    const latin1 = (json: object) => Buffer.from(JSON.stringify(json), 'latin1');
    const small = latin1({ id: 'café', ...row(1) });
    // Long enough for the number scanner, and then for a helper thread.
    const [scanned, large] = [1000, 100_000].map((size) => latin1({ id: 'café', ...row(...Array(size).fill(1)) }));
    const refusal = {
      code: 'REQUEST_MALFORMED',
      error: expect.stringContaining('not valid UTF-8; send UTF-8, or name'),
    };

    test.each([
      ['small JSON', small, 'application/json', '/invocations'],
      ['scanned JSON', scanned, 'application/json', '/invocations'],
      ['large JSON', large, 'application/json', '/invocations'],
      ['plain text', Buffer.from('café', 'latin1'), 'text/plain', '/invocations'],
    ])('is refused alike with and without a charset: %s', async (_name, body, type, path) => {
      const send = (charset: string) =>
        fetch(server.url + path, { method: 'POST', body, headers: { 'content-type': type + charset } });
      for (const charset of ['', '; charset=utf-8', ';charset="UTF8"']) {
        const response = await send(charset);
        expect([response.status, await response.json()]).toEqual([400, refusal]);
      }
      if (type !== 'text/plain') expect(await (await send('; charset=latin1')).json()).toMatchObject({ id: 'café' });
    });

    test.each([
      ['the JSON of a binary request', small, (size: number) => BINARY + size, '/invocations'],
      ['a generate request', latin1({ id: 'café', x: [1] }), () => 'application/json', '/v2/models/double/generate'],
    ])('is refused, and UTF-8 is read, whatever the charset: %s', async (_name, invalid, typeOf, path) => {
      for (const charset of ['', '; charset=utf-8', '; charset=ISO-8859-1', '; charset=binary']) {
        const send = async (body: Buffer) => {
          const headers = { 'content-type': typeOf(body.length) + charset };
          return (await fetch(server.url + path, { method: 'POST', body, headers })).json();
        };
        expect(await send(invalid)).toEqual({ ...refusal, error: expect.stringMatching(/UTF-8; send UTF-8$/) });
        expect(await send(Buffer.from(invalid.toString('latin1')))).toMatchObject({ id: 'café' });
      }
    });

    test('is refused in other encodings too, and an unknown one is a 415', async () => {
      const send = (body: Buffer, charset: string) =>
        server.invoke(body, { 'content-type': `application/json; charset=${charset}` });
      const cut = Buffer.from(JSON.stringify(row(1)), 'utf16le').subarray(0, -1);
      expect((await send(cut, 'utf-16le')).json.error).toContain('not valid UTF-16LE');
      for (const charset of ['utf-9', 'iso-2022-kr']) expect((await send(small, charset)).status).toBe(415);
    });

    test.each([
      ['utf-8', Buffer.from('\ufffd'), '\ufffd'],
      ['windows-1252', Buffer.of(0x80), '€'],
      ['shift_jis', Buffer.of(0x93, 0xfa), '日'],
    ])('is told apart from valid %s', async (charset, body, text) => {
      const reply = await server.invoke(body, {
        'content-type': `text/plain; charset=${charset}`,
        ...forModel('echo'),
      });
      expect(reply.outputs).toEqual({ y: [text] });
    });
  });

  test('64-bit integers, NaN and the infinities pass exactly', async () => {
    const longs = '9007199254740993,-9223372036854775808';
    const exact = await server.invoke(
      `{"inputs":[{"name":"x","datatype":"INT64","shape":[2,1],"data":[${longs}]}]}`,
      forModel('longs'),
    );
    expect(exact.text).toContain(`"data":[${longs}]`);
    const special = await server.invoke(
      '{"id":"NaN","inputs":[{"name":"x","datatype":"FP32","shape":[1,3],"data":[NaN,Infinity,-Infinity]}]}',
    );
    expect(special.text).toMatch(/"id":"NaN".*"data":\[NaN,Infinity,-Infinity\]/);
  });

  test('a body of several megabytes passes', async () => {
    const values = Array.from({ length: 500_000 }, (_, index) => index);
    const { y } = (await server.invoke({ inputs: [input('x', 'FP32', [1, values.length], values)] })).outputs;
    expect([y.length, y.every((value, index) => value === 2 * index)]).toEqual([500_000, true]);
  });
});

describe('binary', () => {
  test('in and out', async () => {
    const reply = await binary(
      { inputs: [sized('FP32', [1, 2], 8)], outputs: [{ name: 'y', parameters: { binary_data: true } }] },
      floats(1, 2),
    );
    const size = Number(reply.headers.get('content-type').slice(BINARY.length));
    expect(JSON.parse(reply.bytes.toString('utf8', 0, size)).outputs[0].parameters).toEqual({ binary_data_size: 8 });
    expect(reply.bytes.subarray(size)).toEqual(floats(2, 4));
  });

  test.each([2, 50_000])('%i floats outlive the body that a helper thread parsed and freed', async (count) => {
    const data = Array.from({ length: count }, (_, index) => index);
    const header = { id: 'x'.repeat(200_000), inputs: [sized('FP32', [1, count], 4 * count)] };
    expect((await binary(header, floats(...data))).outputs.y).toEqual(data.map((value) => 2 * value));
  });

  test('bytes that are not text need a binary output', async () => {
    const element = Buffer.from([2, 0, 0, 0, 0xff, 0]);
    const request = { inputs: [sized('BYTES', [1, 1], 6)] };
    expect((await binary(request, element, 'echo')).failure).toMatch(
      /^400 OUTPUT_ENCODING: output 'y' holds bytes that are not text/,
    );
    expect(
      (await binary({ ...request, parameters: { binary_data_output: true } }, element, 'echo')).bytes.subarray(-6),
    ).toEqual(element);
  });

  test.each([
    [sized('FP32', [1, 3], 8), 8, "input 'x' is FP32 [1, 3], which takes 12 bytes, got 8"],
    [
      sized('FP32', [1, 3], 12),
      8,
      "the binary_data_size of input 'x' must be a size within the 8 bytes left after the JSON, got 12",
    ],
    [sized('FP32', [1, 1], 4), 8, '4 bytes of the body belong to no input'],
    [sized('BYTES', [1, 1], 3), 3, 'got a length that runs past the end'],
  ])('fails on %j', async (tensor, size, message) => {
    const reply = await binary({ inputs: [tensor] }, Buffer.alloc(size));
    expect([reply.status, reply.json.error]).toEqual([400, expect.stringContaining(message)]);
  });
});

describe("a body that is the model's one input", () => {
  const npy = async (array: string) => {
    const script = `import io, numpy as np; f = io.BytesIO(); np.save(f, ${array}); print(f.getvalue().hex())`;
    return server.invoke(Buffer.from(await output(['python3', '-c', script]), 'hex'), {
      'content-type': 'application/x-npy',
    });
  };

  test('text', async () => {
    expect((await server.invoke('héllo {', { 'content-type': 'text/plain', ...forModel('echo') })).outputs).toEqual({
      y: ['héllo {'],
    });
  });

  test('an array from NumPy, with or without the batch dimension', async () => {
    expect((await npy('np.array([[1], [2]], np.float32)')).json.outputs[0]).toMatchObject({
      shape: [2, 1],
      data: [2, 4],
    });
    expect((await npy('np.array([1, 2], np.float32)')).json.outputs[0]).toMatchObject({ shape: [1, 2], data: [2, 4] });
  });

  test.each([
    ['np.ones((1, 2))', 'takes FP32 [batch, -1], got FP64 [1, 2]'],
    ['np.array([{}])', "has the dtype '|O'"],
    ['np.ones((2, 3), np.float32).T', 'is in Fortran order'],
  ])('fails on %s', async (array, message) => {
    expect((await npy(array)).failure).toContain(message);
  });

  test('an image fails for a model that takes numbers, or several inputs', async () => {
    const image = (model: string) => server.invoke('x', { 'content-type': 'image/png', ...forModel(model) });
    expect((await image('double')).failure).toContain("input 'x' takes FP32 [-1], got a body of type 'image/png'");
    expect((await image('divide')).failure).toContain("can fill only one input, but model 'divide' takes 'a', 'b'");
  });
});

const a = input('a', 'INT32', [1, 1], [6]);
const b = input('b', 'INT32', [1, 1], [3]);
const withA = (change: object) => ({ inputs: [{ ...a, ...change }, b] });

test.each([
  [{ inputs: [a] }, "INPUT_MISSING: model 'divide' needs input 'b', INT32 [batch, 1], which the request lacks"],
  [withA({ name: 'A' }), "INPUT_UNKNOWN: model 'divide' has no input 'A'; did you mean 'a'?"],
  [{ inputs: [a, b, a] }, "REQUEST_MALFORMED: input 'a' is given twice"],
  [withA({ datatype: 'FP32' }), "INPUT_DATATYPE: input 'a' of model 'divide' takes INT32 [batch, 1], got FP32 [1, 1]"],
  [
    withA({ datatype: 'TYPE_INT32' }),
    `INPUT_DATATYPE: input 'a' needs a known "datatype", got "TYPE_INT32"; did you mean 'INT32'`,
  ],
  [
    withA({ shape: [1] }),
    "INPUT_SHAPE: input 'a' of model 'divide' takes INT32 [batch, 1], got INT32 [1]; for one row, send the shape [1, 1]",
  ],
  [withA({ shape: [-1, 1] }), `INPUT_SHAPE: the "shape" of input 'a' must be an array of its actual sizes, got [-1,1]`],
  [
    withA({ shape: [5, 1], data: [1, 2, 3, 4, 5] }),
    "INPUT_SHAPE: model 'divide' takes 1 to 4 rows in a request, got 5 in input 'a'",
  ],
  [
    withA({ shape: [2, 1], data: [1, 2] }),
    "INPUT_SHAPE: all inputs need the same number of rows, got 2 in 'a' and 1 in 'b'",
  ],
  [withA({ data: [1, 2] }), "INPUT_DATA: input 'a' has shape [1, 1], which takes 1 value, got 2"],
  [
    withA({ shape: [1, 2 ** 40] }),
    "INPUT_DATA: input 'a' has shape [1, 1099511627776], which takes 1099511627776 values, got 1",
  ],
  [
    withA({ data: [1.5] }),
    "INPUT_DATA: input 'a' is INT32, which takes whole numbers from -2147483648 to 2147483647, got 1.5 at index 0",
  ],
  [
    withA({ data: [null] }),
    "INPUT_DATA: input 'a' is INT32, which takes whole numbers from -2147483648 to 2147483647, got null",
  ],
  [withA({ data: undefined }), `INPUT_DATA: input 'a' needs "data" to be an array, got nothing`],
  [withA({ datatype: 'FP16' }), "INPUT_DATA: input 'a' is FP16, which JSON cannot carry"],
  [{ inputs: [a, b], outputs: [{ name: 'z' }] }, "OUTPUT_UNKNOWN: model 'divide' has no output 'z'; choose from 'y'"],
  [{ input: [a, b] }, 'REQUEST_MALFORMED: "inputs" must be an array'],
  [{ instances: [1] }, "REQUEST_MALFORMED: model 'divide' has no input 'instances'; choose from 'a', 'b'"],
  ['{1,2,3', 'REQUEST_MALFORMED: the request is not valid JSON'],
  ['1,2,3', "REQUEST_MALFORMED: a body of type '' is read as JSON, and this one is not"],
  ['', "REQUEST_MALFORMED: the body is empty; send the model's inputs: 'a', 'b'"],
  [
    JSON.stringify(withA({ data: 0 })).replace(':0', `:${'['.repeat(1e5)}${']'.repeat(1e5)}`),
    'REQUEST_MALFORMED: the request is nested more than 100 deep',
  ],
  [
    JSON.stringify(withA({ data: 0 })).replace(':0', `:${'['.repeat(40)}1${']'.repeat(40)}`),
    `INPUT_DATA: input 'a' has "data" nested more than 32 deep`,
  ],
  [withA({ shape: Array(33).fill(1) }), 'INPUT_SHAPE'],
])("a client's mistake is a 400 that names it: %#", async (body, message) => {
  expect((await server.invoke(body, forModel('divide'))).failure).toContain(`400 ${message}`);
});

test('an unknown route and a malformed address get errors in the same format', async () => {
  expect((await server.request('POST', '/predict', 'x')).failure).toMatch(/^404 ROUTE_NOT_FOUND: .*POST \/invocations/);
  expect((await server.request('GET', '/%zz')).failure).toMatch(/^400 REQUEST_MALFORMED/);
});

test('a body over the limit is a 413 that names the setting', async () => {
  const small = await serve(onnxModel('double', 'double'), { SMSERVE_MAX_BODY_MB: '0.001' });
  expect((await small.invoke(Buffer.alloc(2000))).failure).toMatch(/^413 REQUEST_TOO_LARGE: .*SMSERVE_MAX_BODY_MB/);
});
