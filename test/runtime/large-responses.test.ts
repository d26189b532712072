import { once } from 'node:events';
import { dirname } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { Threads } from '../../runtime/threads/threads';
import { callFromPython, declare, ONE_WORKER, pythonModel, streamingModel, X_TO_Y } from '../support/models';
import { SMSERVE } from '../support/processes';
import { row, type Server, serve } from '../support/server';

// A helper thread runs the built code.
vi.mock('../../runtime/base/bundle', () => ({
  get BUNDLE_DIRECTORY() {
    return dirname(SMSERVE);
  },
}));

const ALONE = X_TO_Y + ONE_WORKER;
const BINARY = { parameters: { binary_data_output: true } };

/** Python for a row of as many values as the input says. Each takes 4 bytes, and 11 as JSON. */
const AS_MANY = 'np.full((1, int(x[0, 0])), 1 / 3, np.float32)';

describe('with a limit of 1 MB on a response', () => {
  let server: Server;
  const infer = (model: string, body: object) => server.request('POST', `/v2/models/${model}/infer`, body);
  beforeAll(async () => {
    const batching = `${ALONE} dynamic_batching { preferred_batch_size: 3 max_queue_delay_microseconds: 60000000 }`;
    const words = `max_batch_size: 8\n${declare('input', 'x')}${declare('output', 'y', 'STRING')}${ONE_WORKER}`;
    server = await serve(
      {
        ...pythonModel('m', `return ${AS_MANY}`, ALONE),
        ...pythonModel('batched', `return ${AS_MANY}`, batching),
        ...pythonModel('words', 'return np.array([[f"é{i}" for i in range(int(x[0, 0]))]], object)', words),
        ...pythonModel('caller', `x = ${AS_MANY}\n${callFromPython('"m"')}\nreturn reply`, ALONE),
        ...streamingModel('stream', `for size in x[0]: send(np.full((1, int(size)), 1 / 3, np.float32))`, ALONE),
      },
      { SMSERVE_DEFAULT_MODEL: 'm', SMSERVE_MAX_RESPONSE_MB: '1' },
    );
  });

  test('JSON past it is refused, whether by little or by much, and the same output fits as binary', async () => {
    expect((await infer('m', row(90_000))).outputs.y).toEqual(Array(90_000).fill(0.33333334));
    expect((await infer('m', row(100_000))).failure).toMatch(
      /^500 RESPONSE_TOO_LARGE: .*more than 1 MB; ask for binary/,
    );
    expect((await infer('m', row(250_000))).failure).toMatch(/^500 RESPONSE_TOO_LARGE: .*about 3 MB.*MAX_RESPONSE_MB/);
    const { bytes } = await infer('m', { ...row(250_000), ...BINARY });
    expect(bytes.subarray(-1_000_000).equals(Buffer.from(new Float32Array(250_000).fill(1 / 3).buffer))).toBe(true);
  });

  test('strings are written whole across the pieces of a response', async () => {
    expect((await infer('words', row(70_000))).outputs.y).toEqual(Array.from({ length: 70_000 }, (_, i) => `é${i}`));
  });

  test('tensors past it fail their own request, and not the rest of its batch', async () => {
    const [before, large, after] = await Promise.all([3, 5_000_000, 50_001].map((size) => infer('batched', row(size))));
    expect(large.failure).toMatch(/^500 RESPONSE_TOO_LARGE: model 'batched': it gave 19 MB of tensors.*limit is 1 MB/);
    expect([before.outputs.y, after.outputs.y]).toEqual([3, 50_001].map((size) => Array(size).fill(0.33333334)));
  });

  test('tensors past it fail a call to another model', async () => {
    expect((await infer('caller', row(500_000))).json.error).toMatch(/the calling model: it gave 2 MB of tensors/);
  });

  test('large events keep their order among small ones, and one past it ends the stream', async () => {
    const sizes = [2, 90_000, 3, 40_000, 4];
    const stream = async (x: number[]) =>
      (await server.request('POST', '/v2/models/stream/generate_stream', { x })).events.map(
        ({ y, code }) => code ?? y.length,
      );
    expect(await stream(sizes)).toEqual(sizes);
    expect(await stream([2, 100_000, 3])).toEqual([2, 'RESPONSE_TOO_LARGE']);
  });
});

test("helper threads serve a second model during the first one's long tasks, which end at their deadline", async () => {
  const threads = new Threads(1);
  const encode = (owner: string, context: { deadline: number }, count: number) => {
    const values = new Float64Array(count).map((_, index) => Math.sin(index));
    const tensors = [{ name: 'y', datatype: 'FP64', shape: [count], bytes: Buffer.from(values.buffer) } as const];
    return threads.runFor({ owner, context }, 'encodeGenerated', { tensors }, { id: owner }, 2 ** 30);
  };
  const context = { deadline: Number.POSITIVE_INFINITY };
  const long = Promise.allSettled([15_000_000, 1].map((count) => encode('first', context, count)));
  expect(await encode('second', context, 1)).toBe('{"id":"second","y":0}');
  context.deadline = 0;
  expect(await long).toMatchObject(Array(2).fill({ reason: { code: 'TIMEOUT' } }));
  expect(await encode('first', { deadline: Number.POSITIVE_INFINITY }, 1)).toBe('{"id":"first","y":0}');
});

describe('a caller that does not read', () => {
  const finalize = '\n    def finalize(self):\n        print("finalized")\n';
  const events = streamingModel('stream', `for _ in range(500): send(${AS_MANY})`, ALONE);
  const models = {
    ...pythonModel('m', `return ${AS_MANY}`, ALONE),
    ...events,
    'stream/1/model.py': events['stream/1/model.py'] + finalize,
  };
  const stall = (server: Server) => [
    server.postUnread('/invocations', { ...row(4_000_000), ...BINARY }),
    server.postUnread('/v2/models/m/versions/1/infer?', { ...row(4_000_000), ...BINARY }),
    server.postUnread('/v2/models/stream/generate_stream', { x: [2500] }),
  ];
  const disconnects = ({ logs }: Server) => logs.filter(({ event }) => event === 'unread').length;
  const start = (env: Record<string, string>) =>
    serve(models, { SMSERVE_DEFAULT_MODEL: 'm', SMSERVE_PRELOAD_MODELS: 'stream', ...env });

  test('is disconnected after the timeout, from a response or a stream', async () => {
    const server = await start({ SMSERVE_TIMEOUT_SECONDS: '5' });
    const sockets = stall(server);
    await expect.poll(() => disconnects(server)).toBe(3);
    await Promise.all(
      sockets.map((socket) => new Promise((done) => (socket.closed ? done(0) : socket.resume().on('close', done)))),
    );
  });

  test('is disconnected sooner when too much is unread, and a caller that reads is not', async () => {
    const server = await start({ SMSERVE_TIMEOUT_SECONDS: '3600', SMSERVE_MAX_QUEUE_MB: '1' });
    stall(server);
    expect((await server.invoke({ ...row(8_000_000), ...BINARY })).bytes.length).toBeGreaterThan(32_000_000);
    await expect.poll(() => disconnects(server)).toBeGreaterThanOrEqual(2);
  });

  test('keeps its connection if it holds less than an equal part of what is unread', async () => {
    const server = await start({ SMSERVE_TIMEOUT_SECONDS: '3600', SMSERVE_MAX_QUEUE_MB: '40' });
    const modest = server.postUnread('/invocations', { ...row(4_000_000), ...BINARY });
    await once(modest, 'readable');
    server.postUnread('/invocations', { ...row(30_000_000), ...BINARY });
    await expect.poll(() => disconnects(server)).toBe(1);
    let bytes = 0;
    for await (const chunk of modest) {
      bytes += chunk.length;
      if (bytes > 16_000_000) break;
    }
    expect([bytes > 16_000_000, disconnects(server)]).toEqual([true, 1]);
  });

  test('does not keep a shutdown from finalizing the models', async () => {
    const server = await start({ SMSERVE_TIMEOUT_SECONDS: '3600' });
    await Promise.all(stall(server).map((socket) => once(socket, 'readable')));
    expect(await server.stop()).toBe(0);
    expect([disconnects(server), server.stdout.includes('finalized')]).toEqual([3, true]);
  });
});
