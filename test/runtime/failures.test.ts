import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folder, under, write } from '../support/files';
import {
  callFromPython,
  chain,
  declare,
  ONE_WORKER,
  onnxModel,
  pythonModel,
  waitForFile,
  X_TO_Y,
} from '../support/models';
import { isRunning } from '../support/processes';
import { division, forModel, row, Server, serve, serveMany } from '../support/server';

const ALONE = X_TO_Y + ONE_WORKER;
const SMALLEST = -(2 ** 31);

describe('a worker that fails', () => {
  // Arm does not trap on this division.
  test.runIf(process.arch === 'x64')('by a native crash fails that request alone, and is replaced', async () => {
    const server = await serve(onnxModel('divide', 'divide', ONE_WORKER));
    const divide = (a: number, b: number) => server.invoke(division(a, b));
    expect((await divide(-(2 ** 31), -1)).failure).toBe(
      "500 WORKER_DIED: model 'divide': its worker was killed by SIGFPE",
    );
    expect((await divide(6, 3)).outputs).toEqual({ y: [2] });
    expect(await server.ping()).toBe(200);
  });

  test('by exiting reports its last output, and the queued request succeeds', async () => {
    const server = await serve(
      pythonModel(
        'm',
        'if x[0, 0] < 0:\n    print("goodbye", file=sys.stderr)\n    os._exit(3)\nreturn x',
        X_TO_Y + ONE_WORKER,
      ),
    );
    const [fatal, queued] = await Promise.all([server.invoke(row(-1)), server.invoke(row(1))]);
    expect(fatal.failure).toBe(
      "500 WORKER_DIED: model 'm': its worker exited with code 3; its last output was:\ngoodbye",
    );
    expect(queued.outputs).toEqual({ y: [1] });
  });

  test('by hanging is killed at the time limit', async () => {
    const server = await serve(pythonModel('m', 'while x[0, 0] < 0: pass\nreturn x', X_TO_Y + ONE_WORKER), {
      SMSERVE_TIMEOUT_SECONDS: '1',
    });
    expect((await server.invoke(row(-1))).failure).toMatch(/^504 TIMEOUT: .*while the model was running/);
    await server.waitFor(/replaced a worker/);
    expect(server.loaded('m').pids.filter(isRunning)).toEqual([]);
    expect((await server.invoke(row(1))).outputs).toEqual({ y: [1] });
  });

  test('and cannot come back turns /ping unhealthy until it does', async () => {
    const state = folder({ health: 'good' });
    const initialize = `assert open(${JSON.stringify(join(state, 'health'))}).read() == "good", "disk gone"`;
    const server = await serve(pythonModel('m', 'return x', X_TO_Y + ONE_WORKER, initialize));
    write(state, { health: 'bad' });
    process.kill(server.loaded('m').pids[0], 'SIGKILL');
    await expect.poll(() => server.ping()).toBe(503);
    expect((await server.invoke(row(1))).failure).toMatch(/^503 .*disk gone/);
    write(state, { health: 'good' });
    await expect.poll(() => server.ping()).toBe(200);
  });
});

test("one worker's failed starts do not make the model unavailable when another dies", async () => {
  const root = folder();
  const fails = `if args["model_instance_name"].endswith("_0") and os.path.exists(${JSON.stringify(join(root, 'broken'))}): raise OSError("no")`;
  const config = `${X_TO_Y} instance_group { count: 2 }`;
  const server = await serve(pythonModel('m', 'if x[0, 0] < 0: os._exit(1)\nreturn x', config, fails));
  write(root, { broken: '' });
  expect((await server.invoke(row(-1))).failure).toMatch(/WORKER_DIED/);
  await server.waitFor(/(cannot be replaced.*){3}/s);
  expect((await server.invoke(row(-2))).failure).toMatch(/WORKER_DIED/);
  expect((await server.invoke(row(3))).outputs).toEqual({ y: [3] });
});

describe.runIf(process.arch === 'x64')('a native crash', () => {
  test('spares the models that share its process, and its model gets one of its own', async () => {
    const { server, load, invoke } = await serveMany(
      folder({ ...under('bad', onnxModel('divide', 'divide')), ...under('good', onnxModel('double', 'double')) }),
    );
    await load('good');
    await load('bad');
    expect(server.loaded('divide').pids).toEqual(server.loaded('double').pids);

    const crashAmongOthers = async () => {
      const others = (from: number) => Array.from({ length: 20 }, (_, index) => invoke('good', row(from + index)));
      const [before, fatal, after] = [others(0), invoke('bad', division(SMALLEST, -1)), others(20)];
      expect((await fatal).failure).toMatch(/^500 WORKER_DIED: .*SIGFPE/);
      for (const [index, reply] of [...before, ...after].entries())
        expect((await reply).outputs).toEqual({ y: [2 * index] });
      expect((await invoke('bad', division(6, 3))).outputs).toEqual({ y: [2] });
    };
    const replacementsOfGood = () =>
      server.logs.filter(({ msg, model }) => msg === 'replaced a worker' && model === 'double').length;
    await crashAmongOthers();
    await expect.poll(replacementsOfGood).toBe(1);
    await crashAmongOthers();
    expect(replacementsOfGood()).toBe(1);
  });

  test('in a batch fails only the request at fault', async () => {
    const tensors =
      declare('input', 'a', 'INT32', '1') + declare('input', 'b', 'INT32', '1') + declare('output', 'y', 'INT32', '1');
    // Four rows would be divided as a vector, which does not trap.
    const batching = 'max_batch_size: 3 dynamic_batching { max_queue_delay_microseconds: 1000000 }';
    const server = await serve(onnxModel('divide', 'divide', tensors + batching + ONE_WORKER));
    const replies = await Promise.all([6, SMALLEST, 8].map((a) => server.invoke(division(a, -1))));
    expect(replies.map((reply) => (reply.status === 200 ? reply.outputs.y[0] : reply.json.code))).toEqual([
      -6,
      'WORKER_DIED',
      -8,
    ]);
  });
});

describe('input that kills a worker', () => {
  const state = folder();
  const isMended = `os.path.exists(${JSON.stringify(join(state, 'mended'))} + str(int(x[0, 0])))`;
  const crashes = `if x[0, 0] < 0 and not ${isMended}: os._exit(1)`;

  test('never fails /ping, however often and in whatever form it comes', async () => {
    const server = await serve(pythonModel('m', `${crashes}\nreturn x`, ALONE));
    for (let death = 1; death <= 6; death++)
      expect([(await server.invoke(row(-death))).json.code, await server.ping()]).toEqual(['WORKER_DIED', 200]);
    expect((await server.invoke(row(1))).outputs).toEqual({ y: [1] });
    expect(await server.metric('smserve_worker_restarts_total{model="m"}')).toBe(6);
  });

  test('is refused when it is repeated, until it is found to be harmless', async () => {
    const server = await serve(pythonModel('m', `${crashes}\nreturn x`, ALONE));
    const sent = Array.from({ length: 40 }, (_, index) => (index % 4 ? -100 : index));
    const replies = await Promise.all(sent.map((value) => server.invoke(row(value))));
    expect(replies.map((reply) => reply.json.code ?? reply.outputs.y[0])).toEqual(
      sent.map((value) => (value < 0 ? 'WORKER_DIED' : value)),
    );
    expect(replies.map(({ text }) => text)).toContainEqual(
      expect.stringContaining('this input was not run, because the last 2 times that it ran, its worker exited'),
    );
    write(state, { 'mended-100': '' });
    await expect.poll(async () => (await server.invoke(row(-100))).status, { timeout: 90_000 }).toBe(200);
    const again = await Promise.all([1, 2, 3].map(() => server.invoke(row(-100))));
    expect(again.map(({ status }) => status)).toEqual([200, 200, 200]);
  });

  test('shares no batch of Python code with other requests again', async () => {
    const batching = `${ALONE} dynamic_batching { max_queue_delay_microseconds: 200000 }`;
    const server = await serve(pythonModel('m', `${crashes}\nreturn x`, batching));
    expect((await server.invoke(row(-1))).status).toBe(500);
    const replies = await Promise.all([1, -2, 3, 4, -5, 6, 7, 8].map((value) => server.invoke(row(value))));
    expect(replies.map(({ status }) => status)).toEqual([200, 500, 200, 200, 500, 200, 200, 200]);
  });
});

describe('a model whose workers keep dying with no request', () => {
  const doomedBy = (state: string) => {
    const watch = `def watch():\n    ${waitForFile(join(state, 'doom'))}\n    time.sleep(0.3)\n    os._exit(1)`;
    return pythonModel('m', 'return x', ALONE, `import threading\n${watch}\nthreading.Thread(target=watch).start()`);
  };

  test('turns /ping unhealthy, until a request succeeds again', async () => {
    const state = folder();
    const server = await serve(doomedBy(state));
    write(state, { doom: '' });
    await expect.poll(() => server.ping()).toBe(503);
    rmSync(join(state, 'doom'));
    await expect.poll(async () => [(await server.invoke(row(1))).status, await server.ping()]).toEqual([200, 200]);
  });

  test('affects only itself on a multi-model endpoint', async () => {
    const state = folder();
    const { server, load, invoke } = await serveMany(
      folder({ ...under('bad', doomedBy(state)), ...under('good', pythonModel('m', 'return x')) }),
    );
    await Promise.all([load('bad'), load('good')]);
    write(state, { doom: '' });
    await expect.poll(() => server.metric('smserve_worker_restarts_total{model="m"}')).toBeGreaterThanOrEqual(5);
    expect([await server.ping(), (await invoke('good')).outputs]).toEqual([200, { y: [1] }]);
  });
});

test('a model that cannot load ends the server, with its own traceback as the last log record', async () => {
  const server = new Server(pythonModel('m', 'return x', X_TO_Y, 'json.loads("{")'));
  expect(await server.exit).toBe(1);
  expect(server.logs.at(-1)).toMatchObject({
    code: 'LOAD_FAILED',
    stack: expect.stringMatching(/^Traceback.*model\.py", line \d+, in initialize.*JSONDecodeError/s),
  });
});

describe('the deadline', () => {
  const ONE_SECOND = { SMSERVE_TIMEOUT_SECONDS: '1' };

  test('is one for all the steps of an ensemble', async () => {
    const slow = pythonModel('slow', 'time.sleep(0.4)\nreturn x', ALONE);
    const server = await serve({ ...slow, ...chain('e', ['slow', 'slow', 'slow', 'slow']) }, ONE_SECOND);
    expect((await server.invoke(row(1))).failure).toMatch(/^504 TIMEOUT: ensemble 'e'/);
  });

  test('runs through a BLS call, and the stuck worker is replaced', async () => {
    const server = await serve(
      {
        ...pythonModel('caller', `${callFromPython('"stuck"')}\nreturn reply`, ALONE),
        ...pythonModel('stuck', 'while x[0, 0] < 0: time.sleep(1)\nreturn x', ALONE),
      },
      ONE_SECOND,
    );
    expect((await server.invoke(row(-1))).failure).toMatch(/^504 /);
    await expect.poll(() => server.loaded('stuck').pids.filter(isRunning)).toEqual([]);
    await expect.poll(async () => (await server.invoke(row(1))).status).toBe(200);
  });

  test('of a load fails it, and leaves no worker', async () => {
    const stuck = pythonModel('m', 'return x', ALONE, 'print("pid", os.getpid())\ntime.sleep(3600)');
    const { server, load } = await serveMany(folder(under('a', stuck)), { SMSERVE_LOAD_TIMEOUT_SECONDS: '5' });
    expect((await load('a')).failure).toMatch(/^500 .*stopped after running for 5 s/);
    expect(isRunning(Number((await server.waitFor(/pid (\d+)/))[1]))).toBe(false);
  });
});

test('a request whose client has disconnected is never run', async () => {
  const gate = folder();
  const server = await serve(
    pythonModel('m', `print("ran", int(x[0, 0]))\n${waitForFile(join(gate, 'open'))}\nreturn x`, ALONE),
  );
  const waiting = () => server.metric('nv_inference_pending_request_count');
  const first = server.invoke(row(1));
  await server.waitFor(/ran 1/);
  const leaving = new AbortController();
  const second = fetch(`${server.url}/invocations`, {
    method: 'POST',
    body: Buffer.from(JSON.stringify(row(2))),
    signal: leaving.signal,
  });
  await expect.poll(waiting).toBe(1);
  leaving.abort();
  await expect(second).rejects.toThrow('aborted');
  await expect.poll(waiting).toBe(0);
  write(gate, { open: '' });
  expect([(await first).status, (await server.invoke(row(3))).status]).toEqual([200, 200]);
  await server.waitFor(/ran 3/);
  expect(server.stdout.match(/ran \d/g)).toEqual(['ran 1', 'ran 3']);
});

test('nothing outlives a server that is killed, not even a stuck worker or what it started', async () => {
  const body = 'import subprocess\nprint("started", subprocess.Popen(["sleep", "3600"]).pid)\nsum(range(10 ** 15))';
  const server = await serve({
    ...pythonModel('m', body, ALONE),
    ...onnxModel('double', 'double', ALONE),
    ...chain('e', ['double', 'm']),
  });
  const reply = server.invoke(row(1), forModel('e')).catch(() => 'cut off');
  const [, grandchild] = await server.waitFor(/started (\d+)/);
  const pids = [Number(grandchild), ...server.loaded('m').pids, ...server.loaded('double').pids];
  expect(pids.filter(isRunning)).toEqual(pids);
  await server.stop('SIGKILL');
  expect(await reply).toBe('cut off');
  await expect.poll(() => pids.filter(isRunning)).toEqual([]);
});
