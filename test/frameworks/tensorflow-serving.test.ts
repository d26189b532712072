// Archives that were made for AWS's TensorFlow Serving container.
import { beforeAll, describe, expect, test } from 'vitest';
import { folder } from '../support/files';
import { attributes, npy, savedModel, typed, WITH_TENSORFLOW } from '../support/frameworks';
import { meet } from '../support/models';
import { type Server, serve, startFailure } from '../support/server';

const JSON_TYPE = typed('application/json');
const of = (name: string, more = '') => attributes(`tfs-model-name=${name}${more}`);

describe('with no script', () => {
  let server: Server;
  beforeAll(async () => {
    const files = {
      ...savedModel('export/scale/00000002', 'double'),
      ...savedModel('export/scale/10', 'triple'),
      ...savedModel('mixed/1', 'mixed'),
      ...savedModel('words/1', 'words'),
      ...savedModel('legacy/1', 'legacy'),
    };
    server = await serve(files, {
      ...WITH_TENSORFLOW,
      SAGEMAKER_TFS_DEFAULT_MODEL_NAME: 'scale',
      SAGEMAKER_TFS_INSTANCE_COUNT: '1',
    });
  });

  test.each<[string, string | Buffer, number[][]]>([
    [
      'application/json',
      '{"instances": [[1, 2], [3, 4]]}',
      [
        [3, 6],
        [9, 12],
      ],
    ],
    ['application/json', '{"instances": [{"x": [1, 2]}]}', [[3, 6]]],
    [
      'application/json',
      '[[1, 2], [3, 4]]',
      [
        [3, 6],
        [9, 12],
      ],
    ],
    ['application/json', '[1, 2]', [[3, 6]]],
    ['application/json; charset=utf-8', '\uFEFF[1, 2]', [[3, 6]]],
    ['application/json', Buffer.from('\uFEFF[1, 2]', 'utf16le'), [[3, 6]]],
    [
      'application/jsonlines',
      '[1, 2]\r\n\r\n[3, 4]\n',
      [
        [3, 6],
        [9, 12],
      ],
    ],
    ['application/jsons', '{"x": [1]}{"x": [2]}', [[3], [6]]],
    [
      'text/csv',
      '1,2.5\r\n"3", 4e0\r\n',
      [
        [3, 7.5],
        [9, 12],
      ],
    ],
    ['application/x-npy', npy('<f8', [1, 2], new Float64Array([1, 2])), [[3, 6]]],
  ])('%s: %j', async (type, body, predictions) => {
    expect((await server.invoke(body, typed(type))).json).toEqual({ predictions });
  });

  test('the column form, another signature and another version', async () => {
    expect((await server.invoke({ inputs: [[0.1]], signature_name: 'negate' })).text).toBe('{"outputs": [[-0.1]]}');
    expect((await server.invoke({ inputs: { x: [[1]] } }, attributes('tfs-model-version=2'))).json.outputs).toEqual([
      [2],
    ]);
  });

  test('NaN and Infinity stand bare, both ways', async () => {
    expect((await server.invoke('[NaN, -Infinity]')).text).toBe('{"predictions": [[NaN, -Infinity]]}');
  });

  test('several inputs and outputs, exact 64-bit integers, and binary strings', async () => {
    const rows = await server.invoke(
      '{"instances": [{"count": 9007199254740993, "text": {"b64": "Zm94"}}]}',
      of('mixed'),
    );
    expect(rows.text).toBe(
      '{"predictions": [{"next": 9007199254740994, "raw_bytes": {"b64": "Zm94"}, "upper": "FOX"}]}',
    );
    const columns = await server.invoke({ inputs: { count: [1, 2], text: ['a', 'b'] } }, attributes('model=mixed'));
    expect(columns.json.outputs).toMatchObject({ next: [2, 3], upper: ['A', 'B'] });
  });

  test('a CSV of text keeps quoted commas, and digits stay text', async () => {
    const reply = await server.invoke('a,"b,c",1\nd,e,2', typed('text/csv', of('words')));
    expect(reply.json.predictions).toEqual([
      ['A', 'B,C', '1'],
      ['D', 'E', '2'],
    ]);
  });

  test('regress and classify, on a TensorFlow 1 model with an asset', async () => {
    const request = { context: { size: 0.5 }, examples: [{ colour: 'blue' }, { colour: 'red' }] };
    expect((await server.invoke(request, of('legacy', ',tfs-method=regress'))).json).toEqual({ results: [2.5, 0.5] });
    const classes = await server.invoke({ ...request, signature_name: 'kinds' }, of('legacy', ',tfs-method=classify'));
    expect(classes.json.results[0]).toEqual([
      ['small', -2.5],
      ['large', 2.5],
    ]);
  });

  test('Accept may ask for JSON Lines', async () => {
    const reply = await server.invoke('[1]', { accept: 'application/jsonlines' });
    expect(reply.headers.get('content-type')).toBe('application/jsonlines');
  });

  test.each<[unknown, Record<string, string>, RegExp]>([
    ['x', typed('image/png'), /^415 MEDIA_TYPE_UNSUPPORTED: .*'image\/png'/],
    ['', JSON_TYPE, /^400 .*the body is empty/],
    ['{"instances": [', JSON_TYPE, /^400 .*not JSON/],
    ['a,b\n1,2', typed('text/csv'), /^400 .*line 1 of the CSV has 'a'/],
    ['1,2\n,\n3,4', typed('text/csv'), /^400 INPUT_DATA: .*row 2 has only delimiters/],
    ['a,b,\nc,d,', typed('text/csv', of('words')), /^400 INPUT_SHAPE: .*row 1 ends in ','/],
    ['1\n007', typed('application/jsonlines'), /^400 REQUEST_MALFORMED: .*line 2/],
    [{ instances: [[1]], inputs: [[1]] }, {}, /^400 .*exactly one of/],
    [{ instances: [[1], [1, 2]] }, {}, /^400 INPUT_SHAPE: .*differ in length/],
    [{ instances: [[null]] }, {}, /^400 INPUT_DATA: .*takes only numbers/],
    [{ instances: [{ z: [1] }] }, {}, /^400 INPUT_UNKNOWN: .*\['x'\], got \['z'\]/],
    [{ instances: [256], signature_name: 'small' }, of('mixed'), /^400 .*uint8, which cannot hold 256/],
    [{ instances: [1.5], signature_name: 'small' }, of('mixed'), /^400 .*only whole numbers/],
    [{ instances: [[1]], signature_name: 'total' }, of('mixed'), /^400 .*do not make rows; send "inputs"/],
    [{ instances: [[1]], signature_name: 'nope' }, {}, /^400 .*choose from \['negate', 'serving_default'\]/],
    [[1], attributes('tfs-model-version=3'), /^404 .*choose from \[2, 10\]/],
    [[1], of('other'), /^404 .*no SavedModel 'other'/],
  ])('a mistake is named: %j', async (body, headers, failure) => {
    expect((await server.invoke(body, headers)).failure).toMatch(failure);
  });
});

test('the batching variables join requests, and a bad one fails alone', async () => {
  const server = await serve(savedModel('.', 'lookup'), {
    ...WITH_TENSORFLOW,
    SAGEMAKER_TFS_INSTANCE_COUNT: '1',
    SAGEMAKER_TFS_ENABLE_BATCHING: 'true',
    SAGEMAKER_TFS_MAX_BATCH_SIZE: '3',
    SAGEMAKER_TFS_BATCH_TIMEOUT_MICROS: '60000000',
    SAGEMAKER_TFS_NGINX_LOGLEVEL: 'info',
  });
  const look = (...indexes: number[]) => Promise.all(indexes.map((index) => server.invoke([index])));
  expect((await look(2, 0, 1)).map(({ json }) => json.predictions)).toEqual(
    [30, 10, 20].map((y) => [{ y: [y], rows: [3] }]),
  );
  expect((await look(0, 9, 2)).map(({ status }) => status)).toEqual([200, 400, 200]);
  expect(server.stdout).toContain('SAGEMAKER_TFS_NGINX_LOGLEVEL has no effect here');
});

describe('with a script', () => {
  test('input_handler and output_handler get the context and the response, also a failed one', async () => {
    const script = `
import json
from helper import TAG
def input_handler(data, context):
    if context.request_content_type != "text/csv": raise ValueError("CSV only")
    return '{"instances": [[%s]]}' % data.read().decode()
def output_handler(response, context):
    return json.dumps([TAG, response.status_code, response.json(), context._asdict()]), context.accept_header
`;
    const files = { ...savedModel('1', 'double'), 'code/inference.py': script, 'code/lib/helper.py': 'TAG = "lib"' };
    const server = await serve(files, WITH_TENSORFLOW);
    const reply = await server.invoke(
      '1,2',
      typed('text/csv', { accept: 'text/x-mine', ...attributes('model=mine,tfs-model-version=1') }),
    );
    expect(reply.headers.get('content-type')).toBe('text/x-mine');
    const [tag, status, body, context] = reply.json;
    expect([tag, status, body]).toEqual(['lib', 200, { predictions: [[2, 4]] }]);
    expect(Object.entries(context)).toEqual([
      ['model_name', null],
      ['model_version', '1'],
      ['method', null],
      ['rest_uri', expect.stringMatching(/^http:\/\/127.0.0.1:\d+\/v1\/models\/model\/versions\/1:predict$/)],
      ['grpc_port', null],
      ['channel', null],
      ['custom_attributes', 'model=mine,tfs-model-version=1'],
      ['request_content_type', 'text/csv'],
      ['accept_header', 'text/x-mine'],
      ['content_length', 3],
    ]);
    expect((await server.invoke('"a"', typed('text/csv'))).json.slice(1, 3)).toEqual([
      400,
      { error: expect.stringContaining('only numbers') },
    ]);
    expect((await server.invoke('1')).failure).toMatch(/^500 MODEL_FAILED: .*CSV only \(inference.py, line 5\)/);
  });

  test('handler reaches every model through rest_uri, and gunicorn threads run side by side', async () => {
    const place = folder();
    const script = `
import json, os, time, requests
def handler(data, context):
    name = context.custom_attributes
    if name == "a":
        ${meet(place, 'a', 'b').replace('\n', '\n        ')}
    if name == "b":
        ${meet(place, 'b', 'a').replace('\n', '\n        ')}
    body, base = data.read(), context.rest_uri.split("/v1/")[0] + "/v1/models/"
    return json.dumps([
        requests.post(context.rest_uri, data=body).json(),
        requests.post(base + "triple:predict", data=iter([body[:5], body[5:]])).json(),
        requests.get(base + "double").json()["model_version_status"][0]["state"],
        sorted(requests.get(base + "double/metadata").json()["metadata"]["signature_def"]["signature_def"]),
        requests.post(base + "absent:predict", data=body).status_code,
    ]), "application/json"
`;
    const files = {
      ...savedModel('double/1', 'double'),
      ...savedModel('triple/1', 'triple'),
      'code/inference.py': script,
    };
    const server = await serve(files, {
      ...WITH_TENSORFLOW,
      SAGEMAKER_GUNICORN_WORKERS: '1',
      SAGEMAKER_GUNICORN_THREADS: '3',
    });
    expect(server.loaded('inference')).toMatchObject({ workers: 1, mostWorkers: 1 });
    const call = (name: string) => server.invoke({ instances: [[1]] }, attributes(name));
    const expected = [{ predictions: [[2]] }, { predictions: [[3]] }, 'AVAILABLE', ['negate', 'serving_default'], 404];
    expect((await Promise.all(['a', 'b'].map(call))).map(({ json }) => json)).toEqual([expected, expected]);
  });

  test('a script that speaks gRPC gets a channel, and its packages are installed', { timeout: 600_000 }, async () => {
    const script = `
import json, grpc, tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc
def handler(data, context):
    request = predict_pb2.PredictRequest()
    request.model_spec.name = "model"
    request.inputs["x"].CopyFrom(tf.make_tensor_proto(json.load(data), tf.float32))
    channels = [context.channel, grpc.insecure_channel("127.0.0.1:" + context.grpc_port)]
    replies = [prediction_service_pb2_grpc.PredictionServiceStub(each).Predict(request) for each in channels]
    from importlib.metadata import distributions
    names = [each.name for each in distributions() if each.name.replace("_", "-") in ("tensorflow", "tensorflow-cpu")]
    return json.dumps([names, *(list(reply.outputs["y"].float_val) for reply in replies)]), "application/json"
`;
    const server = await serve({ ...savedModel('1', 'double'), 'code/inference.py': script });
    // tensorflow-serving-api brings tensorflow, which must replace tensorflow-cpu and not lie over it.
    expect((await server.invoke([[1, 2]])).json).toEqual([['tensorflow'], [2, 4], [2, 4]]);
  });

  test.each([
    [
      { 'code/inference.py': 'def predict(x): pass' },
      {},
      /^HANDLER_INVALID: code\/inference.py:1: it defines none of 'handler'/,
    ],
    [
      { 'code/inference.py': 'import librosa\ndef handler(d, c): pass' },
      {},
      /No module named 'librosa' \(inference.py, line 1\)/,
    ],
    [{}, { SAGEMAKER_TFS_DEFAULT_MODEL_NAME: 'Servo' }, /^SETTING_INVALID: .*is 'Servo'; choose from \['model'\]/],
  ])('a start that cannot work says why: %#', async (more, variables, failure) => {
    expect(await startFailure({ ...savedModel('1', 'double'), ...more }, { ...WITH_TENSORFLOW, ...variables })).toMatch(
      failure,
    );
  });
});
