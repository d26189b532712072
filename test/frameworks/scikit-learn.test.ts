// Archives for AWS's scikit-learn container, beyond the recorded ones.
import { beforeAll, describe, expect, test } from 'vitest';
import { made, npy, typed, WITH_FORESTS } from '../support/frameworks';
import { FOREST, LOAD_JOBLIB, WINES } from '../support/recorded';
import { type Server, serve, startFailure } from '../support/server';

const ONE = { SAGEMAKER_MODEL_SERVER_WORKERS: '1' };
const CSV = typed('text/csv');

describe('a lone estimator', () => {
  let server: Server;
  beforeAll(async () => {
    server = await serve(FOREST, ONE);
  });

  test('takes one row as a line or as a flat list', async () => {
    const [row] = WINES.split('\n');
    expect([(await server.invoke(row, CSV)).json, (await server.invoke(`[${row}]`)).json]).toEqual([[0], [0]]);
  });

  test.each([';', '\t'])('takes numbers with %j between them, as a spreadsheet saves them', async (delimiter) => {
    const { json } = await server.invoke(WINES, CSV);
    expect(json.length).toBeGreaterThan(1);
    for (const text of [WINES, WINES.replaceAll('\n', ',\n')])
      expect((await server.invoke(text.replaceAll(',', delimiter), CSV)).json).toEqual(json);
  });

  test.each<[string | Buffer, Record<string, string>, RegExp]>([
    ['', CSV, /^400 INPUT_DATA: .*empty/],
    ['14,23;1,71;2;15;127;2;3', CSV, /^400 INPUT_DATA: .*'14,23'.*write a decimal point/],
    [`a,b,c,d,e,f,g\n${WINES}`, CSV, /^400 .*could not convert string to float: 'a'/],
    [WINES.replace('0.92', '92%'), CSV, /^400 MODEL_REJECTED_INPUT: .*row 2, column 2: .*'92%'.*percent sign/],
    [WINES.replaceAll('\n', ',1,\n'), CSV, /^400 INPUT_SHAPE: .*row 1 ends in ','/],
    ['1\n2\n3\n4\n5\n6\n7', CSV, /^400 .*has 1 features/],
    ['[[1, 2], [3]]', {}, /^400 INPUT_SHAPE: .*all of one length/],
    ['{"instances": [[1]]}', {}, /^400 INPUT_SHAPE: .*a list of rows/],
    ['[[1, 2', {}, /^400 REQUEST_MALFORMED/],
    [npy('|O', [1], Buffer.alloc(8)), typed('application/x-npy'), /^400 INPUT_DATA: .*pickled objects/],
    [WINES, { ...CSV, accept: 'text/html' }, /^406 ACCEPT_UNSUPPORTED/],
  ])('names a mistake: %#', async (body, headers, failure) => {
    expect((await server.invoke(body, headers)).failure).toMatch(failure);
  });
});

test('a lone pipeline over named columns takes records, and rows in the order of its columns', async () => {
  const server = await serve({ 'model.joblib': made('forests/named.joblib') }, { ...WITH_FORESTS, ...ONE });
  expect((await server.invoke([{ months: 3, plan: 'plus' }])).json).toEqual(['leaves']);
  expect((await server.invoke('basic,2\nplus,3', CSV)).json).toEqual(['stays', 'leaves']);
  expect((await server.invoke('basic,2', CSV)).json).toEqual(['stays']);
  expect((await server.invoke('months;plan\r\n2;basic\r\n3;plus\r\n', CSV)).json).toEqual(['stays', 'leaves']);
  expect((await server.invoke('basic,2\nplus,#N/A', CSV)).failure).toMatch(/^400 INPUT_DATA: .*row 2, column 2/);
  expect((await server.invoke('basic\nplus', CSV)).failure).toMatch(/^400 INPUT_SHAPE: .*2 columns.*got 1/);
  expect((await server.invoke([{ plan: 'plus' }])).failure).toMatch(/^400 INPUT_MISSING: .*\['months'\]/);
});

test('TRUE and FALSE stay text for a pipeline that was trained on those words', async () => {
  const script = `
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
import numpy as np

def model_fn(model_dir):
    encoder = make_column_transformer((OneHotEncoder(), [0]), remainder="passthrough")
    rows = np.array([["TRUE", 1], ["FALSE", 1]], object)
    return make_pipeline(encoder, DecisionTreeClassifier()).fit(rows, [7, 8])
`;
  const server = await serve({ 'code/inference.py': script }, { ...WITH_FORESTS, ...ONE });
  expect((await server.invoke('FALSE,1\nTRUE,1', CSV)).json).toEqual([8, 7]);
});

test('a forest that an earlier version wrote is named as such', async () => {
  expect(await startFailure(FOREST, { ...WITH_FORESTS, ...ONE })).toContain('another version of scikit-learn wrote');
});

test('a lone pipeline for text takes a list of texts', async () => {
  const server = await serve({ 'model.joblib': made('forests/text.joblib') }, { ...WITH_FORESTS, ...ONE });
  expect((await server.invoke(['so good', 'bad, really'])).json).toEqual([1, 0]);
  expect((await server.invoke('so good; so good\nbad\treally', CSV)).json).toEqual([1, 0]);
  expect((await server.invoke(['404'])).json).toHaveLength(1);
  expect((await server.invoke('1,2\n3,4', CSV)).status).toBe(400);
});

test("a script's exception is the caller's mistake if it is about the request, and else the server's", async () => {
  const hooks = `
def input_fn(body, content_type):
    if content_type != "text/csv": raise RuntimeError("no")
    return body
def predict_fn(body, model): return {"typo": lambda: undefined_name, "zero": lambda: 1 / 0}.get(body, lambda: float(body))()
def output_fn(prediction, accept):
    if accept != "text/plain": raise Exception(accept + " is not supported")
    return str(prediction), "text/x-number"`;
  const server = await serve({ ...FOREST, 'code/inference.py': LOAD_JOBLIB + hooks }, ONE);
  const send = (body: string, type = 'text/csv', accept = 'text/plain') => server.invoke(body, typed(type, { accept }));
  const replies = [
    send('1'),
    send('1', 'image/png'),
    send('one'),
    send('1', 'text/csv', 'text/html'),
    send('typo'),
    send('zero'),
  ];
  expect((await Promise.all(replies)).map(({ status }) => status)).toEqual([200, 400, 400, 406, 500, 500]);
  expect((await replies[0]).headers.get('content-type')).toBe('text/x-number');
  expect((await replies[2]).json.error).toMatch(/ValueError: could not convert .*inference.py, line 7/);
});

test("with a script in the archive, a column is not one row, and a wrong Accept has the PyTorch container's code", async () => {
  const server = await serve({ ...FOREST, 'code/inference.py': LOAD_JOBLIB }, ONE);
  expect((await server.invoke('1\n2\n3\n4\n5\n6\n7', CSV)).failure).toMatch(/^400 .*has 1 features/);
  expect((await server.invoke(WINES, { ...CSV, accept: 'text/html' })).failure).toMatch(/^415 MEDIA_TYPE_UNSUPPORTED/);
});

test("Flask's own response keeps its status, type and headers", async () => {
  const code = `import flask\n${LOAD_JOBLIB}
def transform_fn(model, body, content_type, accept):
    return flask.Response(type(body).__name__, 202, {"X-Amzn-SageMaker-Custom-Attributes": "a=1"}, content_type="text/plain")`;
  const reply = await (await serve({ ...FOREST, 'code/inference.py': code }, ONE)).invoke('x', typed('image/png'));
  expect([reply.status, reply.text, reply.headers.get('x-amzn-sagemaker-custom-attributes')]).toEqual([
    202,
    'bytes',
    'a=1',
  ]);
});
