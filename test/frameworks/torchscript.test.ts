// TorchScript in Triton's layout.
import { beforeAll, expect, test } from 'vitest';
import { made, WITH_TORCH } from '../support/frameworks';
import { declare, X_TO_Y } from '../support/models';
import { forModel, input, row, type Server, serve, startFailure } from '../support/server';

function model(name: string, file: string, config: string) {
  return {
    [`${name}/config.pbtxt`]: `platform: "pytorch_libtorch"\n${config}`,
    [`${name}/1/model.pt`]: made(`torch/${file}`),
  };
}

const inputs = (...names: string[]) => names.map((name) => declare('input', name)).join('');
const given = (values: Record<string, number>) => ({
  inputs: Object.entries(values).map(([name, value]) => input(name, 'FP32', [1], [value])),
});

let server: Server;
beforeAll(async () => {
  const files = {
    ...model('double', 'double.pt', `${X_TO_Y} instance_group { count: 1 } dynamic_batching {}`),
    ...model(
      'byName',
      'pair.pt',
      inputs('right', 'left') + declare('output', 'gap') + declare('output', 'more', 'BOOL'),
    ),
    ...model(
      'byIndex',
      'pair.pt',
      inputs('B__1', 'A__0') + declare('output', 'MORE__1', 'BOOL') + declare('output', 'GAP__0'),
    ),
    ...model('dictionary', 'named.pt', inputs('b', 'a') + declare('output', 'difference')),
    ...model('words', 'words.pt', declare('input', 'words', 'STRING') + declare('output', 'upper', 'STRING')),
    ...model('boxes', 'suppress.pt', declare('input', 'boxes', 'FP32', '-1, 4') + declare('output', 'kept', 'INT64')),
  };
  server = await serve(files, { ...WITH_TORCH, SMSERVE_DEFAULT_MODEL: 'double' });
});

test('each of many callers gets its own rows', async () => {
  const values = [...Array(24).keys()];
  const replies = await Promise.all(values.map((value) => server.invoke(row(value, 1))));
  expect(replies.map(({ outputs }) => outputs.y)).toEqual(values.map((value) => [value * 2, 2]));
});

test.each([
  ['byName', given({ left: 5, right: 2 }), { gap: [3], more: [true] }],
  ['byIndex', given({ A__0: 5, B__1: 2 }), { GAP__0: [3], MORE__1: [true] }],
  ['dictionary', given({ a: 5, b: 2 }), { difference: [3] }],
  ['words', { inputs: [input('words', 'BYTES', [2], ['fox', 'a b'])] }, { upper: ['FOX', 'A B'] }],
  ['boxes', { inputs: [input('boxes', 'FP32', [2, 4], [0, 0, 9, 9, 0, 0, 10, 9])] }, { kept: [1] }],
])("%s is wired by Triton's rules", async (name, request, outputs) => {
  expect((await server.invoke(request, forModel(name))).outputs).toEqual(outputs);
});

test.each([
  [model('m', 'pair.pt', X_TO_Y), "declares the inputs ['x'], but forward() takes ['left', 'right', 'scale']"],
  [model('m', 'state.pth', X_TO_Y), 'model.pt is not TorchScript'],
  [model('m', 'double.pt', ''), 'it has no inputs or outputs; declare them'],
])('a model that cannot load says why: %#', async (files, message) => {
  expect(await startFailure(files, WITH_TORCH)).toContain(message);
});
