// One model has well-behaved callers, while every other model and caller of the server misbehaves at once.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { type Files, folder, under } from '../support/files';
import { ONE_WORKER, pythonModel, streamingModel, X_TO_Y } from '../support/models';
import { Program } from '../support/processes';
import { input, row, Server } from '../support/server';
import { percentiles, post, report, spread, tally } from './tools';

const SECONDS = 90;
const BURST = Array.from({ length: 50 }, (_, index) => `burst${index}`);
const ALONE = X_TO_Y + ONE_WORKER;

const LIMITS = {
  SMSERVE_TIMEOUT_SECONDS: '10',
  SMSERVE_MAX_BODY_MB: '8',
  SMSERVE_MAX_QUEUE_MB: '16',
  SMSERVE_MEMORY_LIMIT_MB: '3000',
};

const CHILDREN = `import multiprocessing
with multiprocessing.get_context("fork").Pool(2) as pool: pool.map(pb_utils.Logger.log_info, ["a" * 300_000] * 10)`;

const BODIES: Record<string, string> = {
  crashes: 'os.abort()',
  stuck: 'time.sleep(3600)',
  prints: 'sys.stdout.write("1\\n" * 3_000_000)\nreturn x',
  children: `${CHILDREN}\nreturn x`,
  raises: 'raise ValueError("a" * 5_000_000)',
  large: 'return np.full((1, int(x[0, 0])), 1.2345678e-7, np.float32)',
  huge: 'return np.zeros((1, 80_000_000), np.float32)',
  leaks: 'self.__dict__.setdefault("all", []).append(b"x" * (50 << 20))\nreturn x',
};

const MODELS: Record<string, Files> = {
  good: pythonModel('good', 'return x * 2', ALONE),
  ...Object.fromEntries(Object.entries(BODIES).map(([name, body]) => [name, pythonModel(name, body, ALONE)])),
  ...Object.fromEntries(BURST.map((name) => [name, pythonModel(name, 'return x', ALONE)])),
  stream: streamingModel('stream', 'for _ in range(120): send(np.full((1, 10_000), 1 / 3, np.float32))', ALONE),
};

const SLOW_JSON = JSON.stringify({ inputs: [input('x', 'FP32', [1, 50_000], Array(50_000).fill(Math.PI / 10))] });
const BOMB = gzipSync(Buffer.alloc(2 ** 26));

interface Hosting {
  start(): Promise<Server>;
  pathOf(model: string): string;
  /** What only this kind of endpoint can be put through. */
  more(server: Server, count: (status: number) => void): Record<string, Misbehaviour>;
}

/** How many callers do it, how long each pauses between two times, and what they do. */
type Misbehaviour = [callers: number, pauseMs: number, act: (turn: number) => Promise<number | string>];

const root = folder(Object.assign({}, ...Object.entries(MODELS).map(([name, files]) => under(name, files))));
const load = async ({ url }: Server, name: string) =>
  (await post(`${url}/models`, JSON.stringify({ model_name: name, url: join(root, name) }))).status;

async function leaveUnread(server: Server, path: string, body: object) {
  const socket = server.postUnread(path, body);
  setTimeout(() => socket.destroy(), 30_000).unref();
  return 'sent';
}

/** Returns a function that stops it, and gives what it saw. */
async function startBystander(url: string) {
  // Linux may share the CPUs among sessions first, so it has one of its own, and so has the server.
  const bystander = new Program([process.execPath, join(import.meta.dirname, 'bystander.mjs'), url], {
    ownGroup: true,
  });
  await bystander.waitFor(/started/);
  return () => bystander.stop().then(() => JSON.parse(bystander.lines.at(-1)));
}

const HOSTINGS: Record<string, Hosting> = {
  // This one has too few descriptors for its loads, and SageMaker has no route for its streams.
  'a multi-model endpoint': {
    async start() {
      const env = { ...LIMITS, SAGEMAKER_MULTI_MODEL: 'true' };
      const server = await new Server(root, { env, maxDescriptors: 400, ownGroup: true }).until('ready');
      for (const name of ['good', ...Object.keys(BODIES)]) expect(await load(server, name)).toBe(200);
      return server;
    },
    pathOf: (model) => `/models/${model}/invoke`,
    more: (server, count) => ({
      loads: [
        1,
        1000,
        async () => {
          await Promise.all(BURST.map(async (name) => count(await load(server, name))));
          await spread(BURST.length, 4, (index) => server.request('DELETE', `/models/${BURST[index]}`));
          return 'burst';
        },
      ],
    }),
  },
  // Here a model loads on its first call.
  'one archive': {
    start() {
      const env = { ...LIMITS, SMSERVE_DEFAULT_MODEL: 'good', SMSERVE_PRELOAD_MODELS: `${Object.keys(BODIES)},stream` };
      return new Server(Object.assign({}, ...Object.values(MODELS)), {
        env,
        maxDescriptors: 1024,
        ownGroup: true,
      }).until('ready');
    },
    pathOf: (model) => `/v2/models/${model}/infer`,
    more: (server, count) => ({
      streams: [1, 2000, () => leaveUnread(server, '/v2/models/stream/generate_stream', { x: [1] })],
      loads: [
        1,
        20_000,
        async () => {
          const call = (name: string) => post(`${server.url}/v2/models/${name}/infer`, JSON.stringify(row(1)));
          await Promise.all(BURST.map(async (name) => count((await call(name)).status)));
          return 'burst';
        },
      ],
    }),
  },
};

// The times are reported, not asserted.
test.each(Object.keys(HOSTINGS))('a good model is served among bad neighbours on %s', async (title) => {
  const { start, pathOf, more } = HOSTINGS[title];
  const server = await start();
  const bystanders = await Promise.all(['/ping', pathOf('good')].map((path) => startBystander(server.url + path)));

  const outcomes = tally();
  const call = async (model: string, body: string | Buffer = JSON.stringify(row(1)), headers = {}) => {
    const reply = await post(server.url + pathOf(model), body, headers);
    return reply.status === 200 ? 200 : reply.json.code;
  };
  const openIdle = async () => {
    const socket = server.connect();
    await once(socket, 'connect');
    return 'opened';
  };
  const misbehaviours: Record<string, Misbehaviour> = {
    'one fatal input': [16, 50, () => call('crashes')],
    'new fatal inputs': [1, 50, (turn) => call('crashes', JSON.stringify(row(-turn)))],
    stuck: [50, 1000, (turn) => call('stuck', SLOW_JSON.replace('0.3', `${turn}.3`))],
    prints: [1, 1000, () => call('prints')],
    children: [1, 2000, () => call('children')],
    raises: [1, 500, () => call('raises')],
    large: [2, 500, () => call('large', JSON.stringify(row(3_000_000)))],
    'too large as JSON': [1, 10_000, () => call('large', JSON.stringify(row(30_000_000)))],
    huge: [1, 10_000, () => call('huge')],
    leaks: [1, 250, () => call('leaks')],
    bombs: [4, 1000, () => call('raises', BOMB, { 'content-encoding': 'gzip' })],
    unread: [
      1,
      2000,
      () => leaveUnread(server, pathOf('large'), { ...row(3e6), parameters: { binary_data_output: true } }),
    ],
    'idle connections': [1, 20, openIdle],
    ...more(server, (status) => outcomes.add(`loads ${status}`)),
  };
  const end = performance.now() + SECONDS * 1000;
  const running = Object.entries(misbehaviours).flatMap(([name, [callers, pauseMs, act]]) =>
    Array.from({ length: callers }, async () => {
      for (let turn = 0; performance.now() < end; turn++) {
        outcomes.add(`${name} ${await act(turn).catch(() => 'disconnected')}`);
        await sleep(Math.min(pauseMs, Math.max(end - performance.now(), 0)));
      }
    }),
  );
  await Promise.all(running);

  const [ping, good] = await Promise.all(bystanders.map((stop) => stop()));
  const errors = [...ping.errors, ...good.errors];
  const peakKb = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${server.child.pid}/status`, 'utf8'))[1];
  const exitCode = await server.stop();
  const { logs, lines } = server;
  const count = (pattern: RegExp) => logs.filter(({ msg }) => pattern.test(msg)).length;
  const acted = {
    grown: count(/had grown by/),
    unread: count(/^disconnected a caller/),
    dropped: count(/^dropped \d+ lines/),
  };
  report(`Bad neighbours on ${title}`, {
    ping: percentiles(ping.times),
    goodRequests: percentiles(good.times),
    errors: errors.length,
    frontPeakMb: Math.round(Number(peakKb) / 1024),
    acted,
    others: Object.fromEntries(Object.entries(outcomes.counts).sort()),
  });
  expect([errors.slice(0, 10), exitCode, server.stderr]).toEqual([[], 0, '']);
  expect(lines.filter((line) => Buffer.byteLength(line) > 256 * 1024)).toEqual([]);
  expect(Object.values(acted)).not.toContain(0);
});
