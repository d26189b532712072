import { beforeAll, describe, expect, test } from 'vitest';
import { chain, declare, onnxModel, pythonModel, pythonSource, streamingModel, X_TO_Y } from '../support/models';
import { forModel, input, type Server, serve } from '../support/server';

const same = (type: string, dims: string, rows = 8) =>
  `max_batch_size: ${rows}\n${declare('input', 'x', type, dims)}${declare('output', 'y', type, dims)}`;

/** Returns each input under its name with `_out`, and the request's parameters as the response's. */
const MIRROR = `
class TritonPythonModel:
    def execute(self, requests):
        tensors = lambda request: [pb_utils.Tensor(t.name() + "_out", t.as_numpy()) for t in request.inputs()]
        return [pb_utils.InferenceResponse(tensors(r), parameters=json.loads(r.parameters())) for r in requests]
`;
const mirrored = (name: string, type: string, dims: string, more = '') =>
  declare('input', name, type, dims, more) + declare('output', `${name}_out`, type, dims);
const OPTIONAL = 'optional: true';
const MIXED = [
  mirrored('pair', 'STRING', '2', OPTIONAL),
  mirrored('flags', 'BOOL', '-1', OPTIONAL),
  mirrored('column', 'UINT8', '-1, 1', OPTIONAL),
];
const RESERVED = ['inputs', 'parameters', 'id'].map((name) => mirrored(name, 'INT32', '-1'));
const ODD = 'return np.array([[b"\\xff"]], object) if x[0, 0] == b"bytes" else np.empty((1, int(x[0, 0]), 0), object)';
const PROMPT = same('STRING', '1', 0) + declare('input', 'steps', 'INT32', '1', OPTIONAL);

let server: Server;
beforeAll(async () => {
  const models = {
    ...onnxModel('double', 'double', X_TO_Y),
    ...chain('twice', ['double', 'double']),
    ...onnxModel('unbatched', 'strings', same('STRING', '-1, 1', 0)),
    ...Object.assign(
      {},
      ...['strings', 'longs', 'half', 'scalars', 'divide', 'sum'].map((name) => onnxModel(name, name)),
    ),
    ...pythonSource('mixed', MIRROR, `max_batch_size: 4\n${MIXED.join('')}`),
    ...pythonSource('reserved', MIRROR, RESERVED.join('')),
    ...pythonModel('odd', ODD, same('STRING', '1')),
    ...streamingModel('words', 'for word in x[0].split(): send(np.array([word], object))', PROMPT),
  };
  server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'double', SMSERVE_MAX_RESPONSE_MB: '8' });
});

const ask = (model: string, body: unknown, type = 'application/json') =>
  server.invoke(body, { ...forModel(model), 'content-type': type });

test.each([
  ['double', '{"x": [[1, 2], [3, 4.5]]}', '{"y":[[2,4],[6,9]]}'],
  ['double', '{"x": [1, 2]}', '{"y":[[2,4]]}'],
  ['double', '{"x": 1.0}', '{"y":[[2]]}'],
  ['double', '{"x": [[], []]}', '{"y":[[],[]]}'],
  ['double', '{"x": [NaN, -Infinity, -0.0]}', '{"y":[[NaN,-Infinity,-0.0]]}'],
  ['double', '{"id": "r1", "x": [1], "outputs": ["y"], "parameters": null}', '{"id":"r1","y":[[2]]}'],
  ['twice', '{"x": [[1, 2]]}', '{"y":[[4,8]]}'],
  ...['strings', 'unbatched'].flatMap((model) => [
    [model, '{"x": "a,\\"b"}', '{"y":[["a,\\"b"]]}'],
    [model, '{"x": ["a", "b"]}', '{"y":[["a"],["b"]]}'],
    [model, '{"x": [["a"], ["b"]]}', '{"y":[["a"],["b"]]}'],
  ]),
  ['unbatched', '{"x": []}', '{"y":[]}'],
  ['mixed', '{"pair": ["q", "p"]}', '{"pair_out":[["q","p"]]}'],
  ['mixed', '{"pair": [["q", "p"], ["q", "r"]], "flags": null}', '{"pair_out":[["q","p"],["q","r"]]}'],
  ['mixed', '{"flags": [true, false], "column": [1, 2]}', '{"flags_out":[[true,false]],"column_out":[[[1],[2]]]}'],
  ['mixed', '{"flags": true, "parameters": {"k": "v"}}', '{"parameters":{"k":"v"},"flags_out":[[true]]}'],
  ['mixed', '{"flags": true, "column": 1, "outputs": ["column_out"]}', '{"column_out":[[[1]]]}'],
  ['longs', '{"x": [9007199254740993, -9223372036854775808]}', '{"y":[[9007199254740993],[-9223372036854775808]]}'],
  ['longs', '{"x": 1.0}', '{"y":[[1]]}'],
  ['divide', '{"b": [2.0, 3], "a": [6, 6e0]}', '{"y":[[3],[2]]}'],
  ['half', '{"x": [0.25, -1000]}', '{"y":[[0.5,-2000]]}'],
  ['scalars', '{"x": [1, -2]}', '{"y":[-1,2]}'],
  ['sum', '{"x": 3}', '{"y":3}'],
  ['reserved', '{"inputs": [1], "parameters": 2, "id": []}', '{"inputs_out":[1],"parameters_out":[2],"id_out":[]}'],
])('%s answers %s with %s', async (model, body, expected) => {
  const reply = await ask(model, body);
  expect([reply.text, reply.headers.get('content-type')]).toEqual([expected, 'application/json']);
});

test.each([
  [
    'double',
    '{"x": [[1, 2], [3]]}',
    "INPUT_SHAPE: input 'x' is ragged: [1] is a list of 1, but [0] is a list of 2; pad",
  ],
  ['double', '{"x": [[1], 2]}', "INPUT_SHAPE: input 'x' is ragged: [1] is 2, but [0] is a list of 1"],
  ['double', '{"x": [[1, [2]]]}', 'is ragged: [0][1] is a list of 1, but [0][0] is a single value'],
  ['double', '{"x": [[[1]]]}', 'takes [batch, -1], got lists of shape [1, 1, 1]; send lists nested 2 deep'],
  ['half', '{"x": [1, 2, 3]}', 'takes [batch, 2], got lists of shape [3]; send lists nested 2 deep, with 2 values'],
  ['mixed', '{"column": [[1], [2]]}', 'which could mean [2, 1, 1] or [1, 2, 1]; send lists nested 3 deep'],
  ['double', '{"x": []}', 'got an empty list; send at least one row'],
  ['double', JSON.stringify({ x: Array(9).fill([1]) }), 'takes 1 to 8 rows in a request, got 9'],
  ['double', `{"x": ${'['.repeat(40)}${']'.repeat(40)}}`, "input 'x' is nested more than 32 deep"],
  ['double', '{"x": [[1, 2], [3, "4"]]}', 'got "4" at [1][1]; remove the quotes'],
  ['double', '{"x": [1, null]}', 'got null at [1]; fill in the missing value, or write NaN'],
  ['double', '{"x": null}', "INPUT_DATA: input 'x' is FP32, which takes numbers of a size up to 3.4e38, got null;"],
  ['double', '{"x": {"data": [1]}}', 'got an object; send the values alone'],
  ['strings', '{"x": 5}', "INPUT_DATA: input 'x' is BYTES, which takes strings, got 5; put it in quotes"],
  ['longs', '{"x": [1.5]}', 'takes whole numbers from -9223372036854775808 to 9223372036854775807, got 1.5 at [0]'],
  ['longs', '{"x": 9007199254740993.0}', "INPUT_DATA: input 'x' is INT64"],
  ['half', '{"x": [1, 65520]}', "input 'x' is FP16, which takes numbers of a size up to 65504, got 65520 at [1]"],
  ['mixed', '{"flags": [1]}', 'which takes true or false, got 1'],
  ['double', '{"X": [1]}', "INPUT_UNKNOWN: model 'double' has no input 'X'; did you mean 'x'?"],
  ['mixed', '{"flags": true, "colum": 1}', "has no input 'colum'; did you mean 'column'?"],
  ['double', '{"x": [1], "paramters": {}}', "did you mean 'parameters'?"],
  ['double', '{"x": [1], "top_k": 2}', `has no input 'top_k'; it takes 'x', so remove the key, or move it into "param`],
  ['double', '{"x": [1], "inputs": [1]}', "has no input 'inputs'"],
  ['double', '{"x": [1], "\\u0078": [2]}', "REQUEST_MALFORMED: 'x' is given twice"],
  ['divide', '{"a": 1}', "INPUT_MISSING: model 'divide' needs input 'b'"],
  ['double', '{"x": [1], "outputs": ["z"]}', 'OUTPUT_UNKNOWN'],
  ['double', '{"inputs": [[1]]}', "inputs[0] must be an object, got [1]; or send an object with the model's inputs as"],
  ['double', '[[1]]', "or send an object with the model's inputs as keys: 'x'"],
  ['odd', '{"x": "bytes"}', "OUTPUT_ENCODING: output 'y' holds bytes that are not text"],
])('%s refuses %s', async (model, body, message) => {
  const { status, failure } = await ask(model, body);
  expect([status, failure]).toEqual([400, expect.stringContaining(message)]);
});

test("a model whose input is called 'inputs' still takes KServe's form", async () => {
  const inputs = ['inputs', 'parameters', 'id'].map((name) => input(name, 'INT32', [1], [7]));
  expect((await ask('reserved', { id: 'r', inputs })).json).toMatchObject({ id: 'r', outputs: { length: 3 } });
});

test('bytes that are not text come as binary tensors on request', async () => {
  const { bytes } = await ask('odd', { x: 'bytes', parameters: { binary_data_output: true } });
  expect([...bytes.subarray(-5)]).toEqual([1, 0, 0, 0, 0xff]);
});

test('content types, byte order marks and charsets', async () => {
  const json = '{"x": "café"}';
  const replies = await Promise.all([
    ...['', 'application/x-www-form-urlencoded'].map((type) => ask('strings', json, type)),
    ...(['utf8', 'utf16le'] as const).map((encoding) => ask('strings', Buffer.from(`\ufeff${json}`, encoding))),
    ask('strings', Buffer.from(json, 'latin1'), 'application/json; charset=latin1'),
  ]);
  expect(replies.map(({ text }) => text)).toEqual(Array(5).fill('{"y":[["café"]]}'));
  expect((await ask('double', '{"X": 1}', 'text/plain')).failure).toContain("did you mean 'x'?");
});

test('a JSON document sent as text/plain stays a text, for a model that takes one', async () => {
  const document = '{"x": "a", "title": "b"}';
  expect((await ask('strings', document, 'text/plain')).outputs).toEqual({ y: [document] });
  expect((await ask('strings', '{"x": "a"}', 'text/plain')).outputs).toEqual({ y: ['{"x": "a"}'] });
});

describe('large bodies', () => {
  const rows = Array.from({ length: 3 }, (_, row) => Array.from({ length: 100_000 }, (_, index) => index + row));

  test('pass through the helper threads', async () => {
    expect((await ask('double', { x: rows })).text).toBe(JSON.stringify({ y: rows.map((r) => r.map((v) => 2 * v)) }));
  });

  test('get the same errors as small ones', async () => {
    const ragged = [rows[0], rows[1].slice(1), [...rows[2], 1]];
    expect((await ask('double', { x: ragged })).failure).toContain('is ragged: [1] is a list of 99999');
    expect((await ask('half', { x: [...Array(500).fill([1, 2]), [1, 1e6]] })).failure).toContain('at [500][1]');
  });

  test('the lists of an empty output count towards the limit of a response', async () => {
    expect((await ask('odd', { x: '2' })).text).toBe('{"y":[[[],[]]]}');
    expect((await ask('odd', { x: '1000000000' })).failure).toMatch(/^500 RESPONSE_TOO_LARGE/);
  });
});

describe('text/plain on the generate routes', () => {
  const generate = (path: string, body: unknown, type = 'text/plain') =>
    server.request('POST', `/v2/models/${path}`, body, { 'content-type': type });
  const words = async (body: unknown, type?: string) =>
    (await generate('words/generate_stream', body, type)).events.map(({ y }) => y);

  test('fills the only required input, unless it is a JSON object', async () => {
    expect(await words('one {two}')).toEqual(['one', '{two}']);
    expect(await words('42')).toEqual(['42']);
    expect(await words('{a} b')).toEqual(['{a}', 'b']);
    expect(await words(Buffer.from('café', 'latin1'), 'text/plain; charset=latin1')).toEqual(['café']);
    expect(await words('{"steps": 1, "x": "a b"}')).toEqual(['a', 'b']);
    expect((await generate('strings/generate', 'a b')).json.y).toBe('a b');
  });

  test.each([
    ['divide', 'a', "can fill only one text input, but model 'divide' takes 'a', 'b'; send a JSON object"],
    ['double', 'a', "model 'double' takes 'x' as FP32 [-1]; send a JSON object"],
    ['strings', '', "the body is empty; send a text for 'x'"],
    ['strings', '{"x": "a"', 'not valid JSON'],
  ])('%s refuses %j', async (model, body, message) => {
    const { status, failure } = await generate(`${model}/generate`, body);
    expect([status, failure]).toEqual([400, expect.stringContaining(message)]);
  });
});
