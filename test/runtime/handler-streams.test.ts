// Scripts that return generators. They import no framework, so they run in the PyTorch toolkit's format without torch.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { InvokeEndpointWithResponseStreamCommand } from '@aws-sdk/client-sagemaker-runtime';
import { App } from 'aws-cdk-lib';
import { beforeAll, describe, expect, test } from 'vitest';
import { SingleModelEndpoint } from '../../dist/lib';
import { emulate } from '../support/emulator';
import { folder, OLD_PYTHON, under, write } from '../support/files';
import { type Server, serve, serveMany } from '../support/server';
import { asset, CPU, newStack } from '../support/stacks';
import { drain, open } from '../support/streams';

const place = folder({});
const has = (name: string) => existsSync(join(place, name));
const touch = (name: string) => write(place, { [name]: '' });

/** Each step of a request is an item to yield, or an action. `as` chooses how the steps are returned. */
const STEPS = `
import asyncio, io, json, os, time

def path(name):
    return os.path.join(${JSON.stringify(place)}, name)

def run(steps, closed=None):
    try:
        for step in steps:
            action, _, value = step.partition(" ") if isinstance(step, str) else (None, None, None)
            if action == "wait":
                while not os.path.exists(path(value)): time.sleep(0.01)
            elif action == "sleep": time.sleep(float(value))
            elif action == "raise": raise ValueError(value)
            elif action == "crash": os._exit(3)
            elif action == "bytes": yield bytes.fromhex(value)
            elif action == "endless":
                while True: yield "x" * int(value)
            else: yield step
    finally:
        if closed: open(path(closed), "w").close()

async def run_async(steps, closed):
    items = run(steps, closed)
    try:
        for item in items:
            await asyncio.sleep(0)
            yield item
    finally:
        items.close()

def model_fn(model_dir):
    return None

def input_fn(body, content_type):
    return json.loads(body)

def predict_fn(data, model, context):
    steps, kind = data["steps"], data.get("as", "generator")
    context.set_response_header(0, "x-worker", os.getpid())
    if kind == "whole": return list(run(steps))
    if kind == "async": return run_async(steps, data.get("closed"))
    if kind == "iterator": return iter(steps)
    if kind == "file": return io.BytesIO("".join(steps).encode())
    items = run(steps, data.get("closed"))
    return items if kind == "generator" else (items, kind)
`;
const SCRIPT = { 'code/inference.py': STEPS };
const ONE = { SAGEMAKER_MODEL_SERVER_WORKERS: '1' };

/** A request with a declared length is read directly from its socket, and one in chunks goes through fastify. */
const PATHS = { direct: {}, fastify: { 'transfer-encoding': 'chunked' } };

const brokenOff = (server: Server) =>
  server.logs.flatMap(({ event, code, msg }) => (event === 'broken' ? `${code} ${msg}` : []));

describe('on one worker, with Python 3.7 where there is one', () => {
  let server: Server;
  beforeAll(async () => {
    server = await serve(SCRIPT, {
      ...ONE,
      SMSERVE_PYTHON: existsSync(OLD_PYTHON) ? OLD_PYTHON : undefined,
      SMSERVE_MAX_QUEUE_MB: '16',
    });
  });

  test.each([
    ['generator', ['é', '', 'b'], 'éb', 'text/plain; charset=utf-8'],
    ['generator', ['bytes 61', 'b'], 'ab', 'application/octet-stream'],
    ['generator', [{ a: 1 }, [2], 3], '{"a": 1}\n[2]\n3\n', 'application/jsonlines'],
    ['generator', [], '', 'text/plain; charset=utf-8'],
    ['text/csv', ['1\n', '2\n'], '1\n2\n', 'text/csv'],
    ['text/event-stream', [{ a: 1 }, ': raw\n\n'], 'data: {"a": 1}\n\n: raw\n\n', 'text/event-stream'],
    ['async', ['a', 'b'], 'ab', 'text/plain; charset=utf-8'],
    ['iterator', ['a', 'b'], 'ab', 'text/plain; charset=utf-8'],
    ['file', ['a\n', 'b'], 'a\nb', 'application/octet-stream'],
    ['whole', ['a', 'b'], '["a", "b"]', 'application/json'],
  ])('%s: %j becomes %j', async (as, steps, body, type) => {
    const { status, text, headers } = await server.invoke({ as, steps });
    expect([status, text, headers.get('content-type')]).toEqual([200, body, type]);
    expect(headers.get('x-worker')).toMatch(/^\d+$/);
  });

  test('an exception before the first chunk is an ordinary error', async () => {
    const reply = await server.invoke({ steps: ['', 'raise early'] });
    expect(reply.failure).toMatch(/^500 MODEL_FAILED: .*ValueError: early \(inference.py, line \d+\)/);
  });

  describe.each(Object.entries(PATHS))('%s', (name, headers) => {
    test('a chunk arrives before the next is made, and the connection is used again', async () => {
      const response = await open(server, { steps: ['a', `wait ${name}`, 'b'] }, headers);
      const { socket } = response;
      // Only Node's own server adds a date, which shows that the request took the intended path.
      expect('date' in response.headers).toBe(name === 'fastify');
      expect(await drain(response, () => touch(name))).toBe('ab');
      const next = await open(server, { steps: ['c'] }, headers);
      expect([next.socket === socket, await text(next)]).toEqual([true, 'c']);
    });

    test('a later exception breaks the stream, and is logged', async () => {
      expect(await drain(await open(server, { steps: ['a', `raise ${name}`] }, headers))).toBe('a and broke off');
      await expect.poll(() => brokenOff(server).at(-1)).toMatch(new RegExp(`^MODEL_FAILED .*ValueError: ${name}`));
    });

    test.each(['generator', 'async'])('a caller that leaves closes the %s and frees the worker', async (as) => {
      const closed = `${name}-${as}-closed`;
      const response = await open(server, { as, steps: ['endless 1'], closed }, headers);
      response.destroy();
      const next = await server.invoke({ steps: ['next'] });
      expect([next.text, next.headers.get('x-worker'), has(closed)]).toEqual([
        'next',
        response.headers['x-worker'],
        true,
      ]);
    });

    test('a caller that does not read is dropped at the backlog limit', async () => {
      const response = await open(server, { steps: ['endless 30000'], closed: `${name}-unread` }, headers);
      expect((await server.invoke({ steps: ['next'] })).text).toBe('next');
      expect([has(`${name}-unread`), (await drain(response)).endsWith('broke off')]).toEqual([true, true]);
      await expect.poll(() => brokenOff(server).at(-1)).toMatch(/^QUEUE_REFUSED .*SMSERVE_MAX_QUEUE_MB/);
    });

    test('a caller that reads late, within the limit, holds no worker and gets every byte', async () => {
      const steps = Array.from({ length: 600 }, (_, index) => `${index},`.repeat(index % 100 ? 4000 : 300_000));
      const response = await open(server, { steps }, headers);
      expect((await server.invoke({ steps: ['next'] })).text).toBe('next');
      expect((await text(response)) === steps.join('')).toBe(true);
    });
  });

  test('a broken stream resets an HTTP/1.0 connection, where a close would mean success', async () => {
    const [socket, body] = [server.connect(), JSON.stringify({ steps: ['a', 'wait old', 'raise old'] })];
    socket.write(`POST /invocations HTTP/1.0\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
    expect(await drain(socket, () => touch('old'))).toMatch(/^HTTP\/1.1 200.*\r\n\r\na and broke off$/s);
  });

  test('a crash breaks the stream, which is not run again', async () => {
    expect(await drain(await open(server, { steps: ['a', 'crash'] }))).toBe('a and broke off');
    expect((await server.invoke({ steps: ['next'] })).text).toBe('next');
    expect(brokenOff(server).at(-1)).toMatch(/^WORKER_DIED/);
  });
});

test('a model that calls a streaming handler gets one response, with the whole body', async () => {
  const calling = `${STEPS}
import numpy as np, triton_python_backend_utils as pb_utils
def output_fn(prediction, accept):
    if not isinstance(prediction, list): return prediction
    body = pb_utils.Tensor("body", np.frombuffer(json.dumps({"steps": prediction[0]}).encode(), np.uint8)[None])
    reply = pb_utils.InferenceRequest(model_name="model", inputs=[body], requested_output_names=["body"]).exec()
    return reply.error().message() if reply.has_error() else reply.output_tensors()[0].as_numpy().tobytes()
`;
  const server = await serve({ 'code/inference.py': calling }, { SAGEMAKER_MODEL_SERVER_WORKERS: '2' });
  const relayed = async (...steps: string[]) => (await server.invoke({ as: 'whole', steps: [steps] })).text;
  expect(await relayed('a', 'b', 'c')).toBe('abc');
  expect(await relayed('a', 'raise late')).toContain('ValueError: late');
});

test('the timeout applies to each chunk, and not to the whole stream', async () => {
  const server = await serve(SCRIPT, { ...ONE, SMSERVE_TIMEOUT_SECONDS: '1.5' });
  const steps = [...Array(10).fill(['a', 'sleep 0.2']).flat(), 'wait never'];
  expect(await drain(await open(server, { steps }))).toBe('aaaaaaaaaa and broke off');
  await expect.poll(() => brokenOff(server)).toEqual([expect.stringMatching(/^TIMEOUT/)]);
});

test('a stream holds up neither the requests before it in its batch nor those behind it', async () => {
  const batching = { SAGEMAKER_TS_BATCH_SIZE: '3', SAGEMAKER_TS_MAX_BATCH_DELAY: '1000' };
  const server = await serve(SCRIPT, { ...batching, SAGEMAKER_MODEL_SERVER_WORKERS: '2' });
  const queued = (count: number) =>
    expect.poll(() => server.metric('nv_inference_pending_request_count'), { interval: 5 }).toBe(count);
  const before = server.invoke({ as: 'whole', steps: [1] });
  await queued(1);
  const stream = server.invoke({ steps: ['wait batch', 'a'] });
  await queued(2);
  const behind = await server.invoke({ steps: ['b'] });
  expect([(await before).text, behind.text]).toEqual(['[1]', 'b']);
  touch('batch');
  const [first, second, third] = [await before, await stream, behind].map(({ headers }) => headers.get('x-worker'));
  expect([(await stream).text, first === second, second === third]).toEqual(['a', true, false]);
});

test("on a multi-model endpoint, output_fn and transform_fn stream too, in the caller's Accept type", async () => {
  const output = `${STEPS}\ndef output_fn(prediction, accept):\n    return (item.upper() for item in prediction)\n`;
  const transform =
    'def model_fn(d): pass\ndef transform_fn(model, body, content_type, accept):\n    yield from ({"n": n} for n in range(2))\n';
  const root = folder({
    ...under('output', { 'code/inference.py': output }),
    'transform/code/inference.py': transform,
  });
  const { server, load, invoke } = await serveMany(root, ONE);
  await Promise.all([load('output'), load('transform')]);
  const response = await open(
    server,
    { steps: ['a', 'wait many', 'b'] },
    { accept: 'text/csv' },
    '/models/output/invoke',
  );
  expect([await drain(response, () => touch('many')), response.headers['content-type']]).toEqual(['AB', 'text/csv']);
  expect((await invoke('transform')).text).toBe('{"n": 0}\n{"n": 1}\n');
});

test('through smserve local, the AWS SDK gets events as they are made, or the whole body', async () => {
  const stack = newStack();
  new SingleModelEndpoint(stack, 'Steps', { model: asset(SCRIPT), instanceType: CPU, environment: ONE });
  const local = await emulate(App.of(stack).synth().directory);
  const parts: string[] = [];
  const stream = async (steps: string[]) => {
    const command = new InvokeEndpointWithResponseStreamCommand({
      EndpointName: 'Steps',
      Body: JSON.stringify({ steps }),
    });
    for await (const { PayloadPart } of (await local.client.send(command)).Body) {
      parts.push(Buffer.from(PayloadPart.Bytes).toString());
      touch(`local-${parts.at(-1)}`);
    }
  };
  await stream(['a', 'wait local-a', 'b']);
  await expect(stream(['c', 'wait local-c', 'raise late'])).rejects.toMatchObject({ name: 'ModelStreamError' });
  expect(parts).toEqual(['a', 'b', 'c']);
  expect((await local.send('Steps', { steps: ['a', 'b'] })).Body.transformToString()).toBe('ab');
  await expect(local.send('Steps', { steps: ['a', 'raise late'] })).rejects.toMatchObject({ name: 'ModelError' });
});
