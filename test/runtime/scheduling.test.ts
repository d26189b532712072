import { beforeAll, describe, expect, test } from 'vitest';
import { decideBatch } from '../../runtime/scheduling/batching';
import { folder } from '../support/files';
import { chain, declare, ensemble, meet, ONE_WORKER, onnxModel, pythonModel, X_TO_Y } from '../support/models';
import { forModel, input, row, type Server, serve, startFailure } from '../support/server';

// With a delay this long, only a full batch is ever sent.
const FULL_BATCHES = `${ONE_WORKER} max_batch_size: 4 dynamic_batching { max_queue_delay_microseconds: 50000000 }`;
const TENSORS = declare('input', 'x') + declare('output', 'y');

describe('decideBatch', () => {
  const decide = (rows: number[], { preferred = [] as number[], delayMs = 0, now = 0, signatures = '' } = {}) =>
    decideBatch(
      rows.map((count, index) => ({ rows: count, signature: signatures[index] ?? '', queuedAt: 0 })),
      8,
      { preferred_batch_size: preferred, max_queue_delay_microseconds: delayMs * 1000 },
      now,
    );

  test('takes what has queued, in order and whole', () => {
    expect(decide([1, 2, 3])).toEqual({ take: 3 });
    expect(decide([4, 3, 2, 1])).toEqual({ take: 2 });
    expect(decide([1, 1, 1], { signatures: 'aba' })).toEqual({ take: 1 });
  });

  test('waits for the delay, unless the batch has a preferred size or cannot grow', () => {
    expect(decide([1], { delayMs: 10, now: 4 })).toEqual({ waitMs: 6 });
    expect(decide([1], { delayMs: 10, now: 10 })).toEqual({ take: 1 });
    expect(decide([1, 1, 1, 1, 1], { delayMs: 10, preferred: [2, 4] })).toEqual({ take: 4 });
    expect(decide([3, 3], { delayMs: 10, preferred: [4] })).toEqual({ take: 2 });
    expect(decide([4, 4], { delayMs: 10 })).toEqual({ take: 2 });
    expect(decide([5, 5], { delayMs: 10 })).toEqual({ take: 1 });
  });
});

describe('dynamic batching', () => {
  let server: Server;
  beforeAll(async () => {
    const models = {
      ...onnxModel('merged', 'batch_size', FULL_BATCHES),
      ...onnxModel('lookup', 'lookup', FULL_BATCHES),
      ...onnxModel(
        'patient',
        'batch_size',
        'max_batch_size: 4 dynamic_batching { max_queue_delay_microseconds: 20000 }',
      ),
      ...pythonModel('listed', 'return x * 0 + len(self.batch)', FULL_BATCHES + TENSORS),
      ...pythonModel('unbatched', 'time.sleep(0.02)\nreturn x * 0 + len(self.batch)', X_TO_Y + ONE_WORKER),
    };
    server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'merged' });
  });
  const column = (model: string, datatype: string, values: number[]) =>
    server.invoke({ inputs: [input('x', datatype, [values.length, 1], values)] }, forModel(model));

  test('requests run as one tensor, and each caller gets its own rows', async () => {
    const replies = await Promise.all([[1], [2, 3], [4]].map((values) => column('merged', 'INT32', values)));
    expect(replies.map((reply) => reply.outputs)).toEqual([
      { y: [1], rows: [4] },
      { y: [2, 3], rows: [4, 4] },
      { y: [4], rows: [4] },
    ]);
  });

  test('a single request is dispatched when the queue delay ends', async () => {
    expect((await column('patient', 'INT32', [7])).outputs).toEqual({ y: [7], rows: [1] });
  });

  test("one caller's bad row does not fail the others", async () => {
    const replies = await Promise.all([0, 99, 1, 2].map((index) => column('lookup', 'INT64', [index])));
    expect(replies.map((reply) => (reply.status === 200 ? reply.outputs.y[0] : reply.status))).toEqual([
      10, 400, 20, 30,
    ]);
  });

  test('Python gets a batch as a list, and one request at a time without a batcher', async () => {
    const sizesSeen = async (model: string) =>
      (await Promise.all([1, 2, 3, 4].map((value) => column(model, 'FP32', [value])))).map(
        (reply) => reply.outputs.y[0],
      );
    expect(await sizesSeen('listed')).toEqual([4, 4, 4, 4]);
    expect(await sizesSeen('unbatched')).toEqual([1, 1, 1, 1]);
  });
});

describe('ensembles', () => {
  let server: Server;
  beforeAll(async () => {
    // Each branch waits until the other has begun, so they finish only if they run concurrently.
    const meeting = folder();
    const branch = (own: string, other: string, result: string) =>
      pythonModel(own, `${meet(meeting, own, other)}\nreturn ${result}`);
    const twoOutputs = X_TO_Y + declare('output', 'z');
    const models = {
      ...branch('left', 'right', 'x + 1'),
      ...branch('right', 'left', 'x * 10'),
      ...pythonModel('sum', 'return x + request.inputs()[1].as_numpy()', X_TO_Y + declare('input', 'w')),
      ...pythonModel(
        'refuses',
        'return pb_utils.InferenceResponse(error=pb_utils.TritonError("no", pb_utils.TritonError.INVALID_ARG))',
      ),
      ...onnxModel('double', 'double', X_TO_Y),
      ...ensemble('diamond', [
        ['sum', { x: 'l', w: 'r' }, { y: 'y' }],
        ['left', { x: 'x' }, { y: 'l' }],
        ['right', { x: 'x' }, { y: 'r' }],
      ]),
      ...pythonModel('widens', 'return x.astype(np.float64)'),
      ...chain('slip', ['widens', 'double']),
      ...chain('inner', ['double', 'double']),
      ...chain('nested', ['inner', 'double']),
      ...ensemble(
        'forked',
        [
          ['double', { x: 'x' }, { y: 'y' }],
          ['refuses', { x: 'x' }, { y: 'z' }],
        ],
        twoOutputs,
      ),
    };
    server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'diamond' });
  });

  test('steps run when their inputs exist, whatever their order, and branches run concurrently', async () => {
    expect((await server.invoke(row(1, 2))).outputs).toEqual({ y: [12, 23] });
  });

  test('its statistics count a queue, by which perf_analyzer finds the version that ran', async () => {
    const [statistics] = (await server.request('GET', '/v2/models/diamond/stats')).json.model_stats;
    expect(statistics).toMatchObject({ version: '1', inference_stats: { success: { count: 1 }, queue: { count: 1 } } });
  });

  test('a step may be an ensemble, and a model may be several steps', async () => {
    expect((await server.invoke(row(1), forModel('nested'))).outputs).toEqual({ y: [8] });
  });

  test("a step's error names it and keeps its status, and a step that no wanted output needs does not run", async () => {
    expect((await server.invoke(row(1), forModel('forked'))).failure).toBe(
      "400 MODEL_REJECTED_INPUT: ensemble 'forked': model 'refuses': no",
    );
    expect((await server.invoke({ ...row(1), outputs: [{ name: 'y' }] }, forModel('forked'))).outputs).toEqual({
      y: [2],
    });
  });

  test('a step that breaks its own config is blamed, and not the caller', async () => {
    expect((await server.invoke(row(1), forModel('slip'))).failure).toBe(
      "500 OUTPUT_INVALID: ensemble 'slip': model 'widens' returned 'y' as FP64 [1, 1], but its config says FP32 [batch, -1], which model 'double' needs",
    );
  });

  test('wiring is checked against what the model files declare', async () => {
    expect(await startFailure({ ...chain('e', ['longs']), ...onnxModel('longs', 'longs') })).toContain(
      "tensor 'x' is TYPE_FP32 as the ensemble's input 'x', but TYPE_INT64 as input 'x' of model 'longs'",
    );
  });
});
