import { beforeAll, expect, test } from 'vitest';
import { printable } from '../../cli/shared/request-body';
import { declare, onnxModel } from '../support/models';
import { forModel, input, row, type Server, serve, startFailure } from '../support/server';

let server: Server;
beforeAll(async () => {
  const names = ['double', 'fixed', 'scalars', 'half', 'strings', 'large'];
  server = await serve(Object.assign({}, ...names.map((name) => onnxModel(name, name))), {
    SMSERVE_DEFAULT_MODEL: 'double',
    SMSERVE_PRELOAD_MODELS: names.join(),
  });
});

const send = (model: string, datatype: string, shape: number[], data: unknown[]) =>
  server.invoke({ inputs: [input('x', datatype, shape, data)] }, forModel(model));

test('with no config, the tensors and batching come from the file', async () => {
  expect((await send('double', 'FP32', [4, 1], [1, 2, 3, 4])).outputs).toEqual({ y: [2, 4, 6, 8] });
  expect((await send('double', 'FP32', [5, 1], [1, 2, 3, 4, 5])).failure).toContain('takes 1 to 4 rows');
  expect((await send('fixed', 'FP32', [2, 3], [1, 2, 3, 4, 5, 6])).failure).toContain(
    'takes FP32 [1, 3], got FP32 [2, 3]',
  );
  expect((await send('scalars', 'FP32', [2, 1], [1, 2])).json.outputs[0]).toMatchObject({
    shape: [2, 1],
    data: [-1, -2],
  });
});

test('strings pass, and one that ONNX Runtime would cut is refused', async () => {
  expect((await send('strings', 'BYTES', [2, 1], ['世界', ''])).outputs).toEqual({ y: ['世界', ''] });
  expect((await send('strings', 'BYTES', [1, 1], ['a\0b'])).failure).toMatch(/^400 INPUT_DATA: .*without NUL/);
});

test('FP16 passes as binary', async () => {
  const headers = {
    'content-type': 'application/vnd.sagemaker-triton.binary+json;json-header-size=0',
    ...forModel('half'),
  };
  const reply = await server.invoke(Buffer.from(new Uint16Array([0x3c00, 0x4000]).buffer), headers);
  expect(reply.bytes.subarray(-4)).toEqual(Buffer.from(new Uint16Array([0x4000, 0x4400]).buffer));
});

test('an FP16 array is returned in binary, which smserve invoke can show', async () => {
  const header = Buffer.from("\x93NUMPY\x01\x00\x36\x00{'descr': '<f2', 'shape': (1, 2)}".padEnd(64), 'latin1');
  const array = Buffer.concat([header, Buffer.from(new Uint16Array([0xbe00, 0x0001]).buffer)]);
  const reply = await server.invoke(array, { 'content-type': 'application/x-npy', ...forModel('half') });
  const shown = printable({ body: reply.bytes, contentType: reply.headers.get('content-type') });
  expect(JSON.parse(shown).outputs[0]).toMatchObject({ datatype: 'FP16', data: [-3, 1.1920929e-7] });
});

test('a large model has a process of its own', async () => {
  expect((await server.invoke(row(1, 2, 3, 4, 5), forModel('large'))).outputs).toEqual({ y: [15] });
  expect(server.loaded('fixed').pids).toEqual(server.loaded('double').pids);
  expect(server.loaded('large').pids).not.toEqual(server.loaded('double').pids);
});

const Y = declare('output', 'y', 'FP32', '1, 3');
test.each([
  [
    declare('input', 'X', 'FP32', '1, 3') + Y,
    "the config declares input 'X', which the model file does not have; did you mean 'x'?",
  ],
  [declare('input', 'x', 'FP64', '1, 3') + Y, "input 'x' is TYPE_FP64 in the config, but TYPE_FP32 in the model file"],
  [declare('input', 'x', 'FP32', '3') + Y, "input 'x' is [3] in the config, but [1, 3] in the model file"],
  [`max_batch_size: 8 ${declare('input', 'x', 'FP32', '3')}${Y}`, 'set max_batch_size: 0'],
])('a config that disagrees with the file fails: %#', async (config, message) => {
  expect(await startFailure(onnxModel('m', 'fixed', config))).toContain(message);
});
