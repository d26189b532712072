// Archives for AWS's XGBoost container, and forests in the layout of Triton's FIL backend, against the libraries themselves.
import { beforeAll, describe, expect, test } from 'vitest';
import { mistakes } from '../support/checks';
import { type Files, folder, under } from '../support/files';
import { largestDifference, made, typed, WITH_FORESTS } from '../support/frameworks';
import { input, type Server, serve, serveMany, startFailure } from '../support/server';

const ENV = { ...WITH_FORESTS, SAGEMAKER_MODEL_SERVER_WORKERS: '1' };
const expected = JSON.parse(String(made('forests/expected.json')));
const rows: number[][] = expected.rows;
const lines = (separator: string, end = '\n') => rows.map((row) => row.join(separator)).join(end);
const numbersIn = (text: string) => text.match(/[\d.e-]+/g).map(Number);
const BINARY = { 'xgboost-model': made('forests/binary.json') };
const RECORDIO = 'application/x-recordio-protobuf';

const field = (number: number, ...parts: Uint8Array[]) =>
  Buffer.concat([Buffer.of((number << 3) | 2, Buffer.concat(parts).length), ...parts]);

/** A row as the SageMaker SDK writes it, dense or with its keys and its shape. */
function record(row: number[], isSparse: boolean): Buffer {
  const sparse = isSparse ? [field(2, Buffer.of(...row.keys())), field(3, Buffer.of(row.length))] : [];
  const tensor = field(2, field(1, Buffer.from(Float32Array.from(row).buffer)), ...sparse);
  const message = field(1, field(1, Buffer.from('values')), field(2, tensor));
  return Buffer.concat([
    Buffer.from(Uint32Array.of(0xced7230a, message.length).buffer),
    message,
    Buffer.alloc(-message.length & 3),
  ]);
}

describe('a booster with no script', () => {
  let server: Server;
  beforeAll(async () => {
    server = await serve({ ...BINARY, 'README.md': 'Trained on Tuesday' }, ENV);
  });

  test.each<[string, string, string | Buffer]>([
    ['CRLF and a byte order mark', 'text/csv', `\uFEFF${lines(',', '\r\n')}\r\n`],
    ['UTF-16 with tabs', 'text/csv', Buffer.from(`\uFEFF${lines('\t')}`, 'utf16le')],
    ['semicolons', 'csv', lines(';')],
    ["the blank lines of Python's writer on Windows", 'text/csv', lines(',').replaceAll('\n', '\r\r\n')],
    ['a line of spaces between rows', 'text/csv', lines(',', '\n  \n')],
    ['spaces after commas', 'text/csv', ` ${lines(', ')}\n\n`],
    ['quoted fields', 'text/csv', rows.map((row) => `"${row.join('","')}"`).join('\n')],
    [
      'libsvm',
      'text/x-libsvm',
      rows.map((row) => `1 ${row.map((value, index) => `${index}:${value}`).join(' ')}`).join('\r\n'),
    ],
    ['a sep= line and Ctrl-Z', 'text/csv', `sep=;\r\n${lines(';', '\r\n')}\r\n\x1a`],
    [
      'libsvm in UTF-16',
      'text/libsvm',
      Buffer.from(
        `\uFEFF${rows.map((row) => row.map((value, index) => `${index}:${value}`).join('\t')).join('\r\n')}`,
        'utf16le',
      ),
    ],
    ['dense records', RECORDIO, Buffer.concat(rows.map((row) => record(row, false)))],
    ['sparse records', RECORDIO, Buffer.concat(rows.map((row) => record(row, true)))],
  ])('reads %s', async (_title, type, body) => {
    expect(numbersIn((await server.invoke(body, typed(type))).text)).toEqual(expected.binary);
  });

  test.each<[string | Buffer, Record<string, string>, RegExp]>([
    ['1\n\n1', typed('text/csv'), /^400 INPUT_SHAPE: .*row 2 is blank/],
    ['1,2,3,4\n1,2,3', typed('text/csv'), /^400 INPUT_SHAPE: .*row 2 has 3 fields, and row 1 has 4/],
    [
      '1,2,3,4\n#N/A,2,3,4',
      typed('text/csv'),
      /^400 INPUT_DATA: .*row 2, column 1 is '#N\/A'.*leave a missing value empty/,
    ],
    ['1,5;2,5;3;4', typed('text/csv'), /^400 INPUT_DATA: .*write a decimal point/],
    ['a,b,c,d\n1,2,3,4', typed('text/csv'), /^400 INPUT_DATA: .*send no header/],
    ['0,1,2,3,4', typed('text/csv'), /^400 INPUT_SHAPE: .*takes 4 features.*has 5/],
    ['1,2,3,4,', typed('text/csv'), /^400 INPUT_SHAPE: .*has 5; .*no delimiter at the end/],
    ['1,2,3,4\n,,,\n', typed('text/csv'), /^400 INPUT_DATA: .*row 2 has only delimiters/],
    ['1 0:1 #N/A 2:3', typed('text/libsvm'), /^400 INPUT_DATA: .*row 1 .*'#N\/A' is a spreadsheet's error/],
    ['inf,1,2,3', typed('text/csv'), /^400 [^\n]*`inf`[^\n]*$/],
    ['1,2,3,4', typed('text/libsvm'), /^400 INPUT_DATA: .*row 1 is not libsvm/],
    ['0 99999999999:1', typed('text/libsvm'), /^400 INPUT_DATA: .*each index/],
    [record(rows[0], false).subarray(0, 20), typed(RECORDIO), /^400 INPUT_DATA: .*no whole frame/],
    [
      '1,2,3,4',
      typed('text/csv', { accept: 'application/jsonlines' }),
      /^406 ACCEPT_UNSUPPORTED: .*SAGEMAKER_INFERENCE_OUTPUT/,
    ],
  ])('names a mistake: %#', async (body, headers, failure) => {
    expect((await server.invoke(body, headers)).failure).toMatch(failure);
  });
});

test('several boosters are averaged, unless that is turned off', async () => {
  const files = { a: made('forests/binary.json'), b: made('forests/other.json') };
  const ask = async (env = {}) =>
    numbersIn((await (await serve(files, { ...ENV, ...env })).invoke(lines(','), typed('text/csv'))).text);
  const mean = expected.binary.map((value: number, index: number) => (value + expected.other[index]) / 2);
  expect(largestDifference(await ask(), mean)).toBeLessThan(1e-6);
  expect(await ask({ SAGEMAKER_INFERENCE_ENSEMBLE: 'false' })).toEqual(expected.binary);
});

test('selected outputs are NaN where they do not suit the objective, and each record holds only its own row', async () => {
  const server = await serve(
    { m: made('forests/softmax.json') },
    { ...ENV, SAGEMAKER_INFERENCE_OUTPUT: 'Labels, probability,predicted_label' },
  );
  const ask = (accept: string) => server.invoke(lines(','), typed('text/csv', { accept }));
  expect((await ask('text/csv')).text).toBe(
    expected.softmax.map((label: number) => `"[0, 1, 2]",nan,${label}.0`).join('\n'),
  );
  const { bytes } = await ask(RECORDIO);
  const size = bytes.length / rows.length;
  const labels = rows.map((_row, index) =>
    bytes.readFloatLE(bytes.indexOf('predicted_label', index * size) + 'predicted_label'.length + 6),
  );
  expect(labels).toEqual(expected.softmax);
});

test("a multi-model endpoint answers in that container's shapes", async () => {
  const many = await serveMany(folder(under('a', BINARY)), ENV);
  await many.load('a');
  const ask = (headers = {}) => many.server.request('POST', '/models/a/invoke', lines(','), typed('text/csv', headers));
  expect((await ask()).json).toEqual(expected.binary);
  expect((await ask({ accept: 'text/csv' })).text).toBe(expected.binary.join(','));
});

test('a training script can import what only training uses', async () => {
  const code = `
from sagemaker_containers import entry_point
from sagemaker_training import environment
from sagemaker_xgboost_container import distributed
from sagemaker_xgboost_container.data_utils import get_dmatrix
import sagemaker_xgboost_container.encoder as encoder
def input_fn(body, content_type): return encoder.csv_to_dmatrix(body) if body else get_dmatrix("train", "csv")`;
  const server = await serve({ ...BINARY, 'code/inference.py': code }, ENV);
  expect((await server.invoke(lines(','), typed('text/csv'))).json).toEqual(expected.binary);
  expect((await server.invoke('1,2,3,4,', typed('text/csv'))).failure).toMatch(/^400 .*columns/i);
  expect((await server.invoke('', typed('text/csv'))).json.error).toContain(
    'get_dmatrix is not available on an endpoint',
  );
});

describe('the fil backend', () => {
  function forest(file: string, content: Buffer | string, dims: number, parameters: object, more = ''): Files {
    const entries = Object.entries(parameters).map(
      ([key, value]) => `{ key: "${key}" value: { string_value: "${value}" } }`,
    );
    return {
      [`m/1/${file}`]: content,
      'm/config.pbtxt': `backend: "fil" max_batch_size: 8 instance_group [{ kind: KIND_GPU }] dynamic_batching {}
        input [{ name: "input__0" data_type: TYPE_FP32 dims: [4] }]
        output [{ name: "output__0" data_type: TYPE_FP32 dims: [${dims}] }] parameters [${entries}] ${more}`,
    };
  }
  const [binary, json] = [made('forests/binary.json'), { model_type: 'xgboost_json', is_classifier: true }];
  const request = { inputs: [input('input__0', 'FP32', [4, 4], rows.flat())] };
  const windows = String(made('forests/lightgbm.txt')).replaceAll('\n', '\r\n');

  test.each<[string, Files, number[], unknown[]]>([
    [
      'a class',
      forest('xgboost.json', binary, 1, { ...json, threshold: 0.3 }),
      [4],
      expected.binary.map((p: number) => Number(p > 0.3)),
    ],
    [
      'one probability',
      forest('xgboost.model', binary, 1, { output_class: true, predict_proba: true }),
      [4],
      expected.binary,
    ],
    [
      'two',
      forest('xgboost.json', binary, 2, { ...json, predict_proba: true }),
      [4, 2],
      expected.binary.map((p: number) => [1 - p, p]),
    ],
    ['one of three classes', forest('xgboost.json', made('forests/softmax.json'), 1, json), [4], expected.softmax],
    [
      'LightGBM',
      forest('model.txt', windows, 3, { ...json, model_type: 'lightgbm', predict_proba: true }),
      [4, 3],
      expected.lightgbm,
    ],
    [
      'Treelite',
      forest('checkpoint.tl', made('forests/forest.tl'), 2, {
        ...json,
        model_type: 'treelite_checkpoint',
        predict_proba: true,
      }),
      [4, 2],
      expected.treelite,
    ],
  ])('gives %s', async (_title, files, shape, values) => {
    expect(mistakes(files)).toEqual([]);
    const [output] = (await (await serve(files, WITH_FORESTS)).invoke(request)).json.outputs;
    expect(output.shape).toEqual(shape);
    expect(largestDifference(output.data, values)).toBeLessThan(1e-6);
  });

  test('gives SHAP values', async () => {
    const files = forest(
      'xgboost.json',
      binary,
      1,
      json,
      'output [{ name: "treeshap_output" data_type: TYPE_FP32 dims: [5] }]',
    );
    const { outputs } = await (await serve(files, WITH_FORESTS)).invoke(request);
    expect(largestDifference(outputs.treeshap_output, expected.binary_shap)).toBeLessThan(1e-6);
  });

  test('names a config that does not fit the model', async () => {
    expect(mistakes(forest('model.txt', binary, 1, { model_type: 'lightgbm' }))).toEqual([
      expect.stringContaining('is_classifier is missing'),
      expect.stringContaining('is a model of xgboost'),
    ]);
    expect(await startFailure(forest('xgboost.json', binary, 3, json), WITH_FORESTS)).toMatch(
      /gives 1 values a row.*says \[3\]/,
    );
  });
});
