import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { folder, under, write } from '../support/files';
import { chain, meet, onnxModel, pythonModel, waitForFile, X_TO_Y } from '../support/models';
import { isRunning } from '../support/processes';
import { forModel, type Reply, row, Server } from '../support/server';

const gate = folder();
const root = folder({
  ...under('twice', { ...chain('entry', ['step']), ...onnxModel('step', 'double', X_TO_Y) }),
  ...under('thrice', { ...chain('entry', ['step']), ...onnxModel('step', 'triple', X_TO_Y) }),
  ...under('gated', pythonModel('m', `print("running")\n${waitForFile(join(gate, 'open'))}\nreturn x`)),
  ...under('broken', {
    ...chain('entry', ['good', 'bad']),
    ...pythonModel('good', 'return x'),
    ...pythonModel('bad', 'return x', X_TO_Y, `${waitForFile(join(gate, 'fail'))}\n1 / 0`),
  }),
  ...under('stuck', {
    ...chain('entry', ['endless', 'failing']),
    ...pythonModel(
      'endless',
      'return x',
      X_TO_Y,
      `with open(${JSON.stringify(join(gate, 'pid'))}, "w") as file: file.write(str(os.getpid()))\n${meet(gate, 'loading', 'never')}`,
    ),
    ...pythonModel('failing', 'return x', X_TO_Y, `${waitForFile(join(gate, 'loading'))}\n1 / 0`),
  }),
  ...under('misspelt', { ...chain('entry', ['stpe']), ...onnxModel('step', 'double') }),
  ...under('tie', { ...onnxModel('a', 'double'), ...onnxModel('b', 'triple') }),
});

let server: Server;
const load = (name: string, url = join(root, name)) => server.request('POST', '/models', { model_name: name, url });
const invoke = (name: string, headers?: Record<string, string>) =>
  server.request('POST', `/models/${name}/invoke`, row(1), headers);

beforeAll(async () => {
  server = await new Server(root, { env: { SAGEMAKER_MULTI_MODEL: 'true' } }).until('ready');
});

test('it is healthy with nothing loaded, and 404 means not loaded', async () => {
  expect((await server.request('GET', '/ping')).status).toBe(200);
  expect((await server.request('GET', '/models')).json).toEqual({ models: [] });
  for (const reply of [
    server.request('GET', '/models/twice'),
    server.request('DELETE', '/models/twice'),
    invoke('twice'),
  ]) {
    expect((await reply).status).toBe(404);
  }
});

test('of two loads of one name, one gets 409', async () => {
  const replies = await Promise.all([load('twice'), load('twice')]);
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409]);
  const entry = { modelName: 'twice', modelUrl: join(root, 'twice') };
  expect((await server.request('GET', '/models')).json).toEqual({ models: [entry] });
  expect((await server.request('GET', '/models/twice')).json).toEqual(entry);
});

test('each archive is a namespace, and small ONNX models share a process', async () => {
  await load('thrice');
  expect((await invoke('twice', { 'x-amzn-sagemaker-target-model': 'a.tar.gz' })).json).toMatchObject({
    model_name: 'a.tar.gz',
    outputs: [{ data: [2] }],
  });
  expect((await invoke('thrice', forModel('step'))).json).toMatchObject({
    model_name: 'step',
    outputs: [{ data: [3] }],
  });
  expect(new Set(server.logs.flatMap(({ pids }) => pids ?? [])).size).toBe(1);

  expect((await server.request('DELETE', '/models/twice')).status).toBe(200);
  expect([(await invoke('twice')).status, (await invoke('thrice')).outputs]).toEqual([404, { y: [3] }]);
});

test('a wrong model inside a loaded archive is not a 404, which the platform would take for an eviction', async () => {
  expect((await invoke('thrice', forModel('stpe'))).failure).toMatch(/^400 .*did you mean 'step'/);
});

test('an unload waits for the request in flight, and returns when the worker is gone', async () => {
  await load('gated');
  const reply = invoke('gated');
  await server.waitFor(/running/);
  const unloading = server.request('DELETE', '/models/gated');
  await expect.poll(async () => (await server.request('GET', '/models/gated')).status).toBe(404);
  write(gate, { open: '' });
  expect([(await reply).outputs, (await unloading).status]).toEqual([{ y: [1] }, 200]);
  expect(server.loaded('m').pids.filter(isRunning)).toEqual([]);
});

test('a failed load says why, and leaves nothing', async () => {
  const loading = load('broken');
  // A step that is stopped as it loads logs no process ids, so the other step fails only once this one has loaded.
  await expect.poll(() => server.loaded('good')).toBeDefined();
  write(gate, { fail: '' });
  expect((await loading).failure).toMatch(/^500 LOAD_FAILED: model 'bad' failed to load: ZeroDivisionError/);
  expect((await server.request('GET', '/models/broken')).status).toBe(404);
  await expect.poll(() => server.loaded('good').pids.filter(isRunning)).toEqual([]);
  expect((await load('misspelt')).failure).toMatch(/^400 .*did you mean 'step'/);
  expect((await load('tie')).failure).toMatch(/^400 DEFAULT_MODEL_AMBIGUOUS: .*'a', 'b'/);
});

test('a step that fails stops another that is still loading', async () => {
  expect((await load('stuck')).failure).toMatch(/^500 LOAD_FAILED: model 'failing' failed to load/);
  await expect.poll(() => isRunning(Number(readFileSync(join(gate, 'pid'), 'utf8')))).toBe(false);
});

test('a load must name a folder under the root', async () => {
  const outside = folder(onnxModel('m', 'double'));
  symlinkSync(outside, join(root, 'link'));
  for (const url of [outside, join(root, 'link'), join(root, '..'), join(root, 'absent')]) {
    expect((await load('x', url)).failure).toMatch(/^400 REQUEST_MALFORMED: "url" must be a folder under/);
  }
  expect((await server.request('POST', '/models', 'null')).status).toBe(400);
});

test('loads, requests and unloads of one name may race', async () => {
  const seen = new Set<string>();
  const repeat = async (kind: string, send: () => Promise<Reply>) => {
    for (let turn = 0; turn < 60; turn++) {
      const reply = await send();
      seen.add(`${kind} ${reply.status}`);
      if (kind === 'invoke' && reply.status === 200) expect(reply.outputs).toEqual({ y: [2] });
    }
  };
  await Promise.all(
    [1, 2].flatMap(() => [
      repeat('load', () => load('raced', join(root, 'twice'))),
      repeat('invoke', () => invoke('raced')),
      repeat('unload', () => server.request('DELETE', '/models/raced')),
    ]),
  );
  const allowed = ['load 200', 'load 409', 'invoke 200', 'invoke 404', 'unload 200', 'unload 404'];
  expect([...seen].filter((each) => !allowed.includes(each))).toEqual([]);
  expect([...seen]).toEqual(expect.arrayContaining(['load 200', 'unload 200']));
});
