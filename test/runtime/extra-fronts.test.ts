// Extra front processes, which take over the connections of a large instance.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { folder, onCleanup, under } from '../support/files';
import {
  callFromPython,
  chain,
  FRONT_PID,
  ONE_WORKER,
  onnxModel,
  pythonModel,
  streamingModel,
  waitForFile,
  X_TO_Y,
} from '../support/models';
import { descendantsOf, isRunning } from '../support/processes';
import { forModel, Reply, row, type Server, serve, serveMany } from '../support/server';

const TWO = { SMSERVE_EXTRA_FRONTS: '2' };
const ALONE = X_TO_Y + ONE_WORKER;
const WIDTH = 50_000;
const WHERE = `return np.array([[${FRONT_PID}]], np.float32)`;
const FINALIZE = '\n    def finalize(self):\n        print("finalized")\n';
const range = (length: number) => Array.from({ length }, (_, index) => index);

/** The process ids of the extra front processes, in the order in which they began to serve. */
const frontsOf = ({ logs }: Server): number[] => logs.flatMap(({ event, pid }) => (event === 'front' ? pid : []));

/** Without an agent, the request has a new connection, and so goes to the next front process. */
function send(server: Server, path: string, body: unknown, headers = {}, agent: Agent | false = false) {
  return new Promise<Reply>((resolve, reject) => {
    const sent = request(server.url + path, { method: 'POST', headers, agent }, (reply) => {
      reply
        .toArray()
        .then((chunks) => resolve(new Reply(reply.statusCode, new Headers(), Buffer.concat(chunks))), reject);
    });
    sent.on('error', reject).end(body instanceof Buffer ? body : JSON.stringify(body));
  });
}

const invoke = (server: Server, model: string, body: unknown = row(1)) =>
  send(server, '/invocations', body, forModel(model));

async function placesOf(server: Server, model: string) {
  const replies = await Promise.all(range(6).map(() => invoke(server, model)));
  return new Set(replies.map(({ outputs }) => outputs.y[0]));
}

describe.runIf(process.platform === 'linux')('extra front processes', () => {
  const countCall = 'self.calls.increment(1)\nreturn np.array([[self.calls.value()]], np.float32)';
  const models = {
    ...chain('all', ['widen', 'double', 'increment', 'narrow']),
    ...pythonModel('widen', `return np.full((1, ${WIDTH} + int(x[0, 0])), x[0, 0], np.float32)`),
    ...onnxModel('double', 'double', `${ALONE} dynamic_batching {}`),
    ...pythonModel('increment', 'return x + 1', ALONE),
    ...pythonModel('narrow', 'return np.array([[x.min(), x.max(), x.size]], np.float32)'),
    ...pythonModel('open', WHERE),
    ...pythonModel('counted', WHERE, ALONE),
    ...pythonModel('queued', WHERE, `${X_TO_Y} dynamic_batching { default_queue_policy { max_queue_size: 99 } }`),
    ...pythonModel('caller', `${callFromPython('"increment"')}\nreturn reply`),
    ...pythonModel('picky', 'raise ValueError("not this one")', ALONE),
    ...streamingModel(
      'stream',
      `for step in range(3): send(np.full((1, ${WIDTH}), x[0, 0] + step, np.float32))`,
      ALONE,
    ),
    ...pythonModel(
      'metered',
      countCall,
      X_TO_Y,
      'self.family = pb_utils.MetricFamily("calls", "Calls", pb_utils.MetricFamily.COUNTER)\nself.calls = self.family.Metric(labels={})',
    ),
  };
  let shared: Promise<Server>;
  const sharedServer = () => {
    shared ??= serve(models, { ...TWO, SMSERVE_DEFAULT_MODEL: 'all' });
    return shared;
  };

  test('each has a copy of a model that scales freely, and all share a model whose config limits it', async () => {
    const server = await sharedServer();
    expect(await placesOf(server, 'open')).toEqual(new Set(frontsOf(server)));
    expect(await placesOf(server, 'counted')).toEqual(new Set([server.child.pid]));
    expect(await placesOf(server, 'queued')).toEqual(new Set([server.child.pid]));
    expect((await invoke(server, 'caller', row(4))).outputs.y).toEqual([5]);
  });

  test.each(['SMSERVE_MAX_WORKERS', 'SMSERVE_MAX_QUEUE_SIZE'])('%s holds for the whole server', async (limit) => {
    const server = await serve(pythonModel('open', WHERE), { ...TWO, [limit]: '64' });
    expect(await placesOf(server, 'open')).toEqual(new Set([server.child.pid]));
  });

  test.each(['64', '1', '0'])('large tensors reach their own callers, with %s MB shared', async (size) => {
    const env = { ...TWO, SMSERVE_DEFAULT_MODEL: 'all', SMSERVE_SHARED_MEMORY_MB: size };
    const server = await serve(models, env);
    for (const round of range(3)) {
      const values = range(20).map((index) => 20 * round + index);
      const replies = await Promise.all(values.map((value) => invoke(server, 'all', row(value))));
      expect(replies.map(({ outputs }) => outputs.y)).toEqual(values.map((x) => [2 * x + 1, 2 * x + 1, WIDTH + x]));
    }
  });

  test('lent memory comes back, so that large tensors keep out of the sockets of the main front process', async () => {
    const server = await serve(models, { ...TWO, SMSERVE_DEFAULT_MODEL: 'all', SMSERVE_SHARED_MEMORY_MB: '4' });
    const bytesRead = () =>
      Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${server.child.pid}/task/${server.child.pid}/io`, 'utf8'))[1]);
    await invoke(server, 'all');
    const before = bytesRead();
    for (const _ of range(40)) expect((await invoke(server, 'all')).status).toBe(200);
    expect(bytesRead() - before).toBeLessThan(4 * 4 * WIDTH);
  });

  test('give the responses that one front process gives', async () => {
    const [spread, single] = [await sharedServer(), await serve(models, { SMSERVE_DEFAULT_MODEL: 'all' })];
    const requests: [string, unknown, object?][] = [
      ['/invocations', { id: 'a', ...row(3) }],
      ['/invocations', gzipSync(JSON.stringify(row(3))), { 'content-encoding': 'gzip' }],
      ['/invocations', row(...range(WIDTH)), { ...forModel('double'), 'transfer-encoding': 'chunked' }],
      ['/invocations', row(1), forModel('picky')],
      ['/invocations', row(1), forModel('missing')],
      ['/v2/models/double/infer', { inputs: [{ ...row(1).inputs[0], name: 'z' }] }],
      ['/v2/models/double/infer?forwarded', row(...range(WIDTH)), { expect: '100-continue' }],
      ['/v2/models/stream/generate_stream', { x: [7] }],
      ['/v2/models/stream/generate_stream?forwarded', { x: [7] }],
      ['/v2/models/stream/infer', row(1)],
      ['/ping', {}],
      ['/nowhere', {}],
    ];
    for (const each of requests) {
      const [ours, theirs] = [await send(spread, ...each), await send(single, ...each)];
      expect([ours.status, ours.text]).toEqual([theirs.status, theirs.text]);
    }
  });

  test('forward an odd request, and more at once than the main front process has yet accepted', async () => {
    const server = await sharedServer();
    const ping = async (socket: Socket, more = '') => {
      socket.write(`GET /ping HTTP/1.1\r\nHost: a\r\n${more}\r\n`);
      return String((await once(socket, 'data'))[0]).split(' ')[1];
    };
    const sockets = range(600).map(() => server.connect());
    for (const socket of sockets) expect(await ping(socket, 'Trailer: x\r\nUpgrade: y\r\n')).toBe('200');
    server.child.kill('SIGSTOP');
    const statuses = Promise.all(sockets.map((socket) => ping(socket)));
    await sleep(700);
    server.child.kill('SIGCONT');
    expect(new Set(await statuses)).toEqual(new Set(['200']));
    for (const socket of sockets) socket.destroy();
  });

  test('a copy learns whether a shared model is ready', async () => {
    const unready = pythonModel('unready', 'return x');
    unready['unready/1/model.py'] += '\n    def is_ready(self):\n        return False\n';
    const asker = pythonModel(
      'asker',
      'return np.array([[pb_utils.is_model_ready(name) for name in ("unready", "open")]], np.float32)',
    );
    const server = await serve(
      { ...unready, ...asker, ...pythonModel('open', WHERE) },
      { ...TWO, SMSERVE_DEFAULT_MODEL: 'asker' },
    );
    expect((await invoke(server, 'asker')).outputs.y).toEqual([0, 1]);
  });

  test('a load that never ends does not keep a shutdown from finalizing the other models', async () => {
    const good = pythonModel('good', 'return x', ALONE);
    good['good/1/model.py'] += FINALIZE;
    const env = { ...TWO, SMSERVE_DEFAULT_MODEL: 'good', SMSERVE_TIMEOUT_SECONDS: '1' };
    const server = await serve({ ...good, ...pythonModel('stuck', 'return x', ALONE, 'time.sleep(999)') }, env);
    expect((await invoke(server, 'stuck')).failure).toMatch(/^504 .* while its model was loading/);
    expect([await server.stop(), server.stdout.includes('finalized')]).toEqual([0, true]);
  });

  test("count their copies' requests and custom metrics as the server's", async () => {
    const server = await sharedServer();
    for (const count of [1, 2, 3, 4]) expect((await invoke(server, 'metered')).outputs.y).toEqual([count]);
    expect(await server.metric('nv_inference_request_success{model="metered"')).toBe(4);
    await invoke(server, 'metered');
    const [statistics] = (await server.request('GET', '/v2/models/metered/stats')).json.model_stats;
    expect(statistics).toMatchObject({ inference_count: 5, inference_stats: { success: { count: 5 } } });
    expect(await server.metric('calls')).toBe(5);
  });

  test('pass a deadline and a cancellation on to a shared model', async () => {
    const body = 'print("began")\nwhile not request.is_cancelled(): time.sleep(0.01)\nprint("gave up")\nreturn x';
    const server = await serve(pythonModel('m', body, ALONE), { ...TWO, SMSERVE_TIMEOUT_SECONDS: '3' });
    const socket = server.postUnread('/invocations', row(1));
    await server.waitFor(/began/);
    socket.destroy();
    await server.waitFor(/gave up/);
    expect((await invoke(server, 'm')).failure).toMatch(/^504 TIMEOUT: model 'm': .* while the model was running/);
  });

  test('one that is killed takes its workers with it and is replaced, and no new connection fails', async () => {
    const server = await serve(pythonModel('open', WHERE), TWO);
    const [first, second] = frontsOf(server);
    const workers = descendantsOf(first);
    // Half of these connections wait for the stopped process, and must be served after its death.
    process.kill(first, 'SIGSTOP');
    const replies = range(6).map(() => invoke(server, 'open'));
    await Promise.race(replies);
    process.kill(first, 'SIGKILL');
    expect((await Promise.all(replies)).map(({ status }) => status)).toEqual(Array(6).fill(200));
    await server.waitFor(/an extra front process was killed by SIGKILL/);
    await expect.poll(() => workers.filter(isRunning)).toEqual([]);
    await expect.poll(() => frontsOf(server)).toHaveLength(3);
    expect(await placesOf(server, 'open')).toEqual(new Set([second, frontsOf(server)[2]]));
  });

  test('one that hangs is killed, and its new connections are served by another process', async () => {
    const server = await serve(pythonModel('open', WHERE), TWO);
    process.kill(frontsOf(server)[0], 'SIGSTOP');
    expect(await placesOf(server, 'open')).toEqual(new Set([server.child.pid, frontsOf(server)[1]]));
    await server.waitFor(/an extra front process stopped responding/);
  });

  test('if their copies cannot load, the main front process serves, and the log says why', async () => {
    const refuse = 'if int(args["model_instance_name"].split("_")[-1]) > 999: raise OSError("no more")';
    const server = await serve(pythonModel('m', WHERE, X_TO_Y, refuse), { SMSERVE_EXTRA_FRONTS: '1' });
    expect(await placesOf(server, 'm')).toEqual(new Set([server.child.pid]));
    await server.waitFor(/an extra front process did not start: model 'm' failed to load.*no more/);
  });

  test('one whose copy can no longer start is replaced, while the others serve', async () => {
    const flag = join(folder(), 'broken');
    const refuse = `if os.path.exists(${JSON.stringify(flag)}): raise OSError("no more")`;
    const server = await serve(pythonModel('m', WHERE, X_TO_Y, refuse), TWO);
    const [first, second] = frontsOf(server);
    const { front } = server.logs.find(({ pid }) => pid === first);
    writeFileSync(flag, '');
    for (const pid of server.logs.find((each) => each.front === front && each.pids).pids) process.kill(pid, 'SIGKILL');
    await server.waitFor(/an extra front process was stopped, because its model 'm'.*no more/);
    expect(await placesOf(server, 'm')).toEqual(new Set([second]));
    expect(await server.metric('smserve_worker_restarts_total')).toBeGreaterThan(0);
  });

  test('finish their requests at a shutdown, unload their copies, and leave no process', async () => {
    const go = join(folder(), 'go');
    const waiting = pythonModel('m', `print("began")\n${waitForFile(go)}\nreturn x`);
    waiting['m/1/model.py'] += FINALIZE;
    const server = await serve(waiting, TWO);
    const processes = descendantsOf(server.child.pid);
    const reply = invoke(server, 'm', row(9));
    await server.waitFor(/began/);
    const exit = server.stop();
    await server.waitFor(/"stopping"/);
    writeFileSync(go, '');
    expect([(await reply).outputs.y, await exit]).toEqual([[9], 0]);
    const finalized = server.logs.filter(({ msg }) => msg === 'finalized').map(({ front }) => front);
    expect(new Set(finalized)).toEqual(new Set([undefined, 1, 2]));
    await expect.poll(() => processes.filter(isRunning)).toEqual([]);
  });

  test("serve a multi-model endpoint's archives, and an unload waits for their requests", async () => {
    const go = join(folder(), 'go');
    const root = folder({
      ...under('slow', pythonModel('m', `print("began")\n${waitForFile(go)}\nreturn x`)),
      ...under('where', pythonModel('m', WHERE)),
    });
    const { server, load, unload } = await serveMany(root, TWO);
    const call = () => send(server, '/models/a/invoke', row(9));
    expect((await call()).failure).toMatch(/^404 MODEL_NOT_FOUND/);
    await load('a', 'slow');
    const reply = call();
    await server.waitFor(/began/);
    const unloaded = unload('a');
    await expect.poll(async () => (await server.request('GET', '/models/a')).status).toBe(404);
    writeFileSync(go, '');
    expect([(await reply).outputs.y, (await unloaded).status]).toEqual([[9], 200]);
    for (const _ of range(2)) expect((await call()).status).toBe(404);
    await load('a', 'where');
    for (const _ of range(4)) expect((await call()).outputs.y).toEqual([server.child.pid]);
  });

  test('start by themselves on a large instance whose front thread is saturated, and take over its connections', async () => {
    // This stands in for 8 vCPUs, and for requests that are costly to the main thread.
    const script = `if (process.argv.includes('serve')) {
      require('node:os').availableParallelism = () => 8;
      const burn = () => { for (const end = Date.now() + 3; Date.now() < end; ); setImmediate(burn); };
      process.on('SIGUSR2', burn);
    }`;
    const preload = join(folder({ 'large.js': script }), 'large.js');
    const env = { NODE_OPTIONS: `--require ${preload}`, SMSERVE_WORKERS_ON_DEMAND: 'true' };
    const server = await serve(pythonModel('open', WHERE), env);
    const agent = new Agent({ keepAlive: true });
    onCleanup(() => agent.destroy());
    const places = new Set<number>();
    const sendSome = async () => {
      const replies = await Promise.all(range(16).map(() => send(server, '/invocations', row(1), {}, agent)));
      for (const { outputs } of replies) places.add(outputs.y[0]);
    };
    await sendSome();
    expect(places).toEqual(new Set([server.child.pid]));
    server.child.kill('SIGUSR2');
    while (places.size < 3) await sendSome();
    expect(places).toEqual(new Set([server.child.pid, ...frontsOf(server)]));
  });
});
