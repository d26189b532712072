// SavedModels and GraphDefs in Triton's layout.
import { beforeAll, expect, test } from 'vitest';
import { folder } from '../support/files';
import { made, savedModel, WITH_TENSORFLOW } from '../support/frameworks';
import { chain, declare, ONE_WORKER, parameter, pythonModel, X_TO_Y } from '../support/models';
import { isRunning } from '../support/processes';
import { forModel, input, row, type Server, serve, serveMany, startFailure } from '../support/server';

const SAVED = 'platform: "tensorflow_savedmodel"\n';
const graph = (output: string) => ({
  'graph/config.pbtxt': `platform: "tensorflow_graphdef" max_batch_size: 8 ${declare('input', 'x', 'FP32', '2')} ${declare('output', output, 'FP32', '2')}`,
  'graph/1/model.graphdef': made('tensorflow/double.graphdef'),
});

let server: Server;
beforeAll(async () => {
  const files = {
    ...chain('both', ['double', 'increment']),
    ...pythonModel('increment', 'return x + 1'),
    'double/config.pbtxt': SAVED + X_TO_Y,
    ...savedModel('double/1/model.savedmodel', 'double'),
    'negate/config.pbtxt': `backend: "tensorflow" ${parameter('TF_SIGNATURE_DEF', 'negate')}`,
    ...savedModel('negate/1', 'double'),
    ...savedModel('mixed/1/model.savedmodel', 'mixed'),
    'lookup/config.pbtxt': `${SAVED} max_batch_size: 3 ${ONE_WORKER} dynamic_batching { max_queue_delay_microseconds: 60000000 }`,
    ...savedModel('lookup/1/model.savedmodel', 'lookup'),
    ...graph('scope/y'),
  };
  server = await serve(files, { ...WITH_TENSORFLOW, SMSERVE_DEFAULT_MODEL: 'both' });
});

test('a SavedModel is a step of an ensemble', async () => {
  expect((await server.invoke(row(1, 2.5))).outputs).toEqual({ y: [3, 6] });
});

test('TF_SIGNATURE_DEF picks the signature, and the SavedModel may be the version folder itself', async () => {
  expect((await server.invoke(row(4), forModel('negate'))).outputs).toEqual({ y: [-4] });
});

test('with no config, the tensors come from the signature', async () => {
  const inputs = [input('count', 'INT64', [2, 1], [1, 7]), input('text', 'BYTES', [2, 1], ['é a', ''])];
  expect((await server.invoke({ inputs }, forModel('mixed'))).outputs).toEqual({
    next: [2, 8],
    raw_bytes: ['é a', ''],
    upper: ['é A', ''],
  });
  expect((await server.request('GET', '/v2/models/mixed/config')).json).toMatchObject({
    platform: 'tensorflow_savedmodel',
    default_model_filename: 'model.savedmodel',
    max_batch_size: 4,
  });
});

test('requests run as one batch, and a bad one fails alone', async () => {
  const look = (...indexes: number[]) =>
    Promise.all(indexes.map((x) => server.invoke({ inputs: [input('x', 'INT32', [1, 1], [x])] }, forModel('lookup'))));
  expect((await look(2, 0, 1)).map(({ outputs }) => outputs)).toEqual([30, 10, 20].map((y) => ({ y: [y], rows: [3] })));
  const [good, bad, other] = await look(0, 9, 2);
  expect([good.outputs.y, other.outputs.y]).toEqual([[10], [30]]);
  expect(bad.failure).toMatch(/^400 MODEL_REJECTED_INPUT: .*9 is not in \[0, 3\)/);
});

test('a GraphDef that declares one row takes several, as in Triton', async () => {
  const reply = await server.invoke({ inputs: [input('x', 'FP32', [2, 2], [1, 2, 3, 4])] }, forModel('graph'));
  expect(reply.outputs).toEqual({ 'scope/y': [2, 4, 6, 8] });
  expect((await server.request('GET', '/v2/models/graph')).json.platform).toBe('tensorflow_graphdef');
});

test.each([
  [graph('out'), "declares output 'out', which the graph does not have; its likely outputs are ['scope/y']"],
  [
    { 'config.pbtxt': SAVED + X_TO_Y.replace('FP32', 'FP64'), ...savedModel('1/model.savedmodel', 'double') },
    "input 'x' is TYPE_FP64 in the config, but TYPE_FP32 in the model file",
  ],
  [
    { 'config.pbtxt': SAVED + parameter('TF_SIGNATURE_DEF', 'x'), ...savedModel('1/model.savedmodel', 'double') },
    "no signature 'x'; set the parameter TF_SIGNATURE_DEF: choose from 'negate', 'serving_default'",
  ],
])('a config that disagrees with the model is named: %#', async (files, message) => {
  expect(await startFailure(files, WITH_TENSORFLOW)).toContain(message);
});

test("when an unload returns, TensorFlow's memory is back", async () => {
  const { server, load, unload } = await serveMany(folder(savedModel('a/m/1', 'double')), WITH_TENSORFLOW);
  const usedMb = async () => (await server.metric('nv_cpu_memory_used_bytes')) / 2 ** 20;
  expect((await load('a')).status).toBe(200);
  const [loadedMb, { pids }] = [await usedMb(), server.loaded('m')];
  expect((await unload('a')).status).toBe(200);
  expect(pids.filter(isRunning)).toEqual([]);
  expect(await usedMb()).toBeLessThan(loadedMb - 100);
});
