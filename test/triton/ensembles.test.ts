import { beforeAll, expect, test } from 'vitest';
import { chain, declare, ensemble, onnxModel, pythonModel, X_TO_Y } from '../support/models';
import { forModel, input, row, type Server, serve } from '../support/server';

const THREE = declare('input', 'x', 'FP32', '3') + declare('output', 'y', 'FP32', '3');

let server: Server;
beforeAll(async () => {
  const state = 'state { input_name: "before" output_name: "after" data_type: TYPE_FP32 dims: [1] }';
  const models = {
    ...pythonModel('plain', 'assert x.shape == (3,)\nreturn x + 1', THREE),
    ...pythonModel('batched', 'assert x.shape == (1, 3)\nreturn x * 2', `max_batch_size: 8 ${THREE}`),
    ...chain('gains', ['plain', 'batched'], THREE),
    ...chain('loses', ['plain'], `max_batch_size: 1 ${THREE}`),
    ...pythonModel('partial', 'return x', X_TO_Y + declare('output', 'z')),
    ...ensemble('passes', [['partial', { x: 'x' }, { y: 'y', z: 'z' }]], X_TO_Y + declare('output', 'z')),
    ...ensemble('needs', [
      ['partial', { x: 'x' }, { z: 't' }],
      ['partial', { x: 't' }, { y: 'y' }],
    ]),
    ...pythonModel(
      'assigns',
      'return pb_utils.InferenceResponse([pb_utils.Tensor("y", x)], parameters={"sequence_id": 9, "sequence_start": bool(x == 1)})',
    ),
    ...onnxModel(
      'total',
      'total',
      `max_batch_size: 8 sequence_batching { max_sequence_idle_microseconds: 100000000 ${state} }`,
    ),
    ...chain('steers', ['assigns', 'partial', 'total']),
    ...pythonModel(
      'asks',
      'return x * self.was_ready',
      X_TO_Y,
      'self.was_ready = pb_utils.is_model_ready("as" + "ked")',
    ),
    ...chain('asked', ['asks']),
  };
  server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'asked' });
});

test('a batch dimension of 1 is added or dropped between a step that batches and one that does not', async () => {
  const call = async (model: string, shape: number[]) =>
    (await server.invoke({ inputs: [input('x', 'FP32', shape, [1, 2, 3])] }, forModel(model))).json.outputs[0];
  expect(await call('gains', [3])).toMatchObject({ shape: [3], data: [4, 6, 8] });
  expect(await call('loses', [1, 3])).toMatchObject({ shape: [1, 3], data: [2, 3, 4] });
});

test('an output that a step leaves out is left out, unless another step needs it', async () => {
  expect((await server.invoke(row(1), forModel('passes'))).outputs).toEqual({ y: [1] });
  expect((await server.invoke(row(1), forModel('needs'))).failure).toContain(
    "model 'partial' did not return its output 'z'",
  );
});

test("a step's response can set the sequence of all later steps", async () => {
  const call = async (value: number) => (await server.invoke(row(value), forModel('steers'))).outputs.y;
  expect([await call(1), await call(2), await call(1)]).toEqual([[1], [3], [1]]);
});

test('a step that asks, while it loads, whether its ensemble is ready is told no', async () => {
  expect((await server.invoke(row(1))).outputs).toEqual({ y: [0] });
});
