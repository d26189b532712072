import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { StartGate } from '../../runtime/workers/start-gate';
import { folder, onCleanup, under, write } from '../support/files';
import { npy } from '../support/frameworks';
import { ONE_WORKER, onnxModel, pythonModel, waitForFile, X_TO_Y } from '../support/models';
import { output } from '../support/processes';
import { forModel, input, row, type Server, serve, serveMany } from '../support/server';

const zeros = (count: number) => ({ inputs: [input('x', 'FP32', [1, count], Array(count).fill(0))] });

/** Starts a server whose model `held` is busy with one request until `open` is called. */
async function serveHeld(env: Record<string, string>) {
  const gate = folder();
  const held = pythonModel(
    'held',
    `print("running")\n${waitForFile(join(gate, 'open'))}\nreturn x[:, :1]`,
    X_TO_Y + ONE_WORKER,
  );
  const server = await serve(
    { ...held, ...onnxModel('free', 'double') },
    { SAGEMAKER_TRITON_DEFAULT_MODEL_NAME: 'held', ...env },
  );
  const running = server.invoke(row(1));
  await server.waitFor(/running/);
  const untilWaiting = (count: number) =>
    expect.poll(() => server.metric('nv_inference_pending_request_count{model="held"')).toBe(count);
  return { server, running, untilWaiting, open: () => write(gate, { open: '' }) };
}

/** Sends the headers of a request, and none of the body that they declare. */
function declareBody(server: Server, bytes: number, headers = {}) {
  const sent = request(`${server.url}/invocations`, {
    method: 'POST',
    headers: { ...headers, 'content-length': bytes },
  });
  onCleanup(() => sent.destroy());
  sent.on('error', () => {}).flushHeaders();
  return sent;
}

test.each([
  ['count', { SMSERVE_MAX_QUEUE_SIZE: '4' }, row(1)],
  ['bytes', { SMSERVE_MAX_QUEUE_MB: '1' }, zeros(80_000)],
])('a queue that is full by %s refuses the excess, and nothing else', async (_, env, body) => {
  const { server, running, untilWaiting, open } = await serveHeld(env);
  const queued = [1, 2, 3].map(() => server.invoke(body));
  await untilWaiting(3);
  expect((await server.invoke(body)).failure).toMatch(
    new RegExp(`^503 QUEUE_REFUSED: model 'held'.*${Object.keys(env)}`),
  );
  expect([await server.ping(), (await server.invoke(row(1), forModel('free'))).outputs]).toEqual([200, { y: [2] }]);
  open();
  expect((await Promise.all([running, ...queued])).map(({ status }) => status)).toEqual([200, 200, 200, 200]);
  expect((await server.invoke(body)).status).toBe(200);
});

test('the queue grows with the limit on a body, so that two large requests wait together', async () => {
  const { server, running, untilWaiting, open } = await serveHeld({ SMSERVE_MAX_BODY_MB: '1024' });
  const body = npy('<f4', [1, 150 * 2 ** 18], new Float32Array(150 * 2 ** 18));
  const queued = [1, 2].map(() => server.invoke(body, { 'content-type': 'application/x-npy' }));
  await untilWaiting(2);
  open();
  expect((await Promise.all([running, ...queued])).map(({ status }) => status)).toEqual([200, 200, 200]);
});

test('bodies are limited, each and together, by what they declare', async () => {
  const server = await serve(onnxModel('m', 'double'), { SMSERVE_MAX_BODY_MB: '2', SMSERVE_MAX_QUEUE_MB: '1' });
  const tooLarge = declareBody(server, 2 ** 40);
  expect((await once(tooLarge, 'response'))[0].statusCode).toBe(413);
  tooLarge.destroy();

  const slow = [declareBody(server, 2 ** 21), declareBody(server, 2 ** 21)];
  await expect.poll(async () => (await server.invoke(zeros(20_000))).status).toBe(503);
  expect((await server.invoke(row(1))).status).toBe(200);
  for (const each of slow) each.destroy();
  await expect.poll(async () => (await server.invoke(zeros(20_000))).status).toBe(200);

  const bomb = await server.invoke(gzipSync(Buffer.alloc(2 ** 26)), { 'content-encoding': 'gzip' });
  expect(bomb.failure).toMatch(/^413 REQUEST_TOO_LARGE: the body expands/);
});

test('models that are stuck, and names of no model, leave another model its share of memory for bodies', async () => {
  const stuck = ['a', 'b', 'c'];
  const models = Object.assign({}, ...[...stuck, 'free'].map((name) => onnxModel(name, 'double')));
  const server = await serve(models, {
    SMSERVE_DEFAULT_MODEL: 'a',
    SMSERVE_MAX_BODY_MB: '1',
    SMSERVE_MAX_QUEUE_MB: '1',
  });
  let madeUp = 0;
  for (const nextName of [...stuck.map((name) => () => name), () => `unknown${madeUp++}`]) {
    const takeMore = async () => {
      declareBody(server, 2 ** 17, forModel(nextName()));
      return (await server.invoke(zeros(70_000), forModel(nextName()))).text.slice(0, 200);
    };
    await expect.poll(takeMore).toContain('its share');
  }
  expect((await server.invoke(zeros(500_000), forModel('free'))).status).toBe(200);
  const compressed = gzipSync(JSON.stringify(zeros(70_000)));
  const sendCompressed = (name: string) => server.invoke(compressed, { ...forModel(name), 'content-encoding': 'gzip' });
  expect([(await sendCompressed('a')).status, (await sendCompressed('free')).status]).toEqual([503, 200]);
});

test('pipelined requests whose caller has gone give their share back', async () => {
  const { server, running, untilWaiting, open } = await serveHeld({
    SMSERVE_MAX_BODY_MB: '1',
    SMSERVE_MAX_QUEUE_MB: '1',
  });
  const post = (path: string, body: object) => {
    const text = JSON.stringify(body).padEnd(path === '/invocations' ? 1_000_000 : 0);
    return `POST ${path} HTTP/1.1\r\nHost: a\r\nContent-Length: ${text.length}\r\n\r\n${text}`;
  };
  for (let count = 0; count < 5; count++) {
    const socket = server.connect();
    socket.write(post('/v2/models/held/infer?', row(1)) + post('/invocations', row(2)));
    await untilWaiting(2);
    socket.resetAndDestroy();
    await untilWaiting(0);
  }
  open();
  expect([(await running).status, await server.stop()]).toEqual([200, 0]);
});

describe.runIf(process.platform === 'linux')('with few file descriptors', () => {
  const root = folder(under('a', pythonModel('m', 'return x')));

  test('a load fails alone, and an unload makes room for it', async () => {
    const { server, load, unload, invoke } = await serveMany(root, {}, { maxDescriptors: 96 });
    await Promise.all(Array.from({ length: 12 }, (_, index) => load(`${index}`, 'a')));
    await expect
      .poll(async () => (await load(randomUUID(), 'a')).text)
      .toMatch(/too few file descriptors.*OUT_OF_MEMORY/);
    const loaded = (await server.request('GET', '/models')).json.models.map(({ modelName }) => modelName);
    expect([await server.ping(), (await invoke(loaded[0])).outputs]).toEqual([200, { y: [1] }]);
    for (const name of loaded) await unload(name);
    await expect.poll(async () => (await load('again', 'a')).status).toBe(200);
  });

  test('connections that send nothing cannot keep out a health check or a load', async () => {
    const { server, load, invoke } = await serveMany(root, {}, { maxDescriptors: 128 });
    for (let count = 0; count < 300; count++) {
      const socket = server.connect();
      await once(socket, 'connect');
      if (count % 2) socket.write('GET /ping HTTP/1.1\r\nHo');
    }
    expect([await server.ping(), (await load('a')).status, (await invoke('a')).status]).toEqual([200, 200, 200]);
  });
});

test('loads that hang do not keep the others of a burst from starting', async () => {
  const gate = folder();
  const { load } = await serveMany(
    folder({
      ...under('hangs', pythonModel('m', 'return x', X_TO_Y, waitForFile(join(gate, 'open')))),
      ...under('quick', pythonModel('m', 'return x')),
    }),
  );
  const burst = (archive: string) =>
    Promise.all([1, 2, 3, 4].map(async (index) => (await load(archive + index, archive)).status));
  const hanging = burst('hangs');
  expect(await burst('quick')).toEqual([200, 200, 200, 200]);
  write(gate, { open: '' });
  expect(await hanging).toEqual([200, 200, 200, 200]);
});

test('processes start a few at a time, and a replacement does not wait for a whole burst of loads', async () => {
  const [gate, started] = [new StartGate(2), [] as string[]];
  let [running, most] = [0, 0];
  const start = (owner: string) =>
    gate.pass(owner, async () => {
      started.push(owner);
      most = Math.max(most, ++running);
      await output([process.execPath, '--version']);
      running--;
    });
  await Promise.all([...Array(8).fill('load'), 'replacement'].map(start));
  expect([started.indexOf('replacement'), started.length]).toEqual([3, 9]);
  expect(most).toBeLessThan(started.length / 2);
});

test('JSON large enough for a helper thread gets the same responses and the same errors', async () => {
  const server = await serve(onnxModel('m', 'double'));
  const data = Array.from({ length: 100_000 }, (_, index) => Math.fround(Math.sin(index)));
  const body = (values: unknown[]) => ({ id: 'mine', inputs: [input('x', 'FP32', [1, data.length], values)] });
  const reply = await server.invoke(body(data));
  expect([reply.json.id, reply.outputs.y.map(Math.fround)]).toEqual(['mine', data.map((value) => 2 * value)]);
  expect((await server.invoke(body(data.with(70_000, 'x' as never)))).failure).toMatch(
    /^400 INPUT_DATA: .*at index 70000/,
  );
  expect((await server.invoke(`[${'[],'.repeat(3e6)}[]]`)).failure).toMatch(/^413 .*send binary tensors/);
});
