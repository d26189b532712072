import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folder, onCleanup, write } from '../support/files';
import { onnxModel, pipeline, pythonModel, pythonSource, waitForFile, X_TO_Y } from '../support/models';
import { isRunning, output, run, smserve } from '../support/processes';
import { forModel, row, Server, serve, startFailure } from '../support/server';

const DOUBLE = onnxModel('double', 'double', X_TO_Y);

async function holdPort() {
  const holder = createServer();
  await new Promise<void>((done) => holder.listen(0, '127.0.0.1', done));
  onCleanup(() => holder.close());
  return {
    port: (holder.address() as { port: number }).port,
    release: () => new Promise((done) => holder.close(done)),
  };
}

test('/ping responds while a model loads, with 200 only once it can serve requests', async () => {
  const gate = folder();
  const server = await new Server(pythonModel('slow', 'return x', X_TO_Y, waitForFile(join(gate, 'open')))).until(
    'listening',
  );
  expect((await server.request('GET', '/ping')).status).toBe(503);
  expect((await server.invoke(row(1))).failure).toBe('503 NOT_READY: the models are still loading');
  write(gate, { open: '' });
  await expect.poll(async () => (await server.request('GET', '/ping')).status).toBe(200);
  expect((await server.request('POST', '/ping')).status).toBe(200);
  expect((await server.invoke(row(1))).outputs).toEqual({ y: [1] });
});

test('it listens on loopback at SAGEMAKER_BIND_TO_PORT, which may lie outside the safe range', async () => {
  const { port, release } = await holdPort();
  await release();
  const env = { SAGEMAKER_BIND_TO_PORT: String(port), SAGEMAKER_SAFE_PORT_RANGE: '15000-15999' };
  const server = await new Server(DOUBLE, { env, args: [] }).until('ready');
  expect(server.logs[0]).toMatchObject({ host: '127.0.0.1', port });
  expect((await server.invoke(row(2))).outputs).toEqual({ y: [4] });
});

test('a port that is in use is named', async () => {
  const { port } = await holdPort();
  const { code, stdout } = await run(smserve('serve', folder(DOUBLE), '--port', String(port)));
  expect([code, stdout]).toEqual([1, expect.stringContaining(`port ${port} is in use`)]);
});

test('it serves an archive, and removes its unpacked copy', async () => {
  const [archive, scratch] = [join(folder(), 'model.tar.gz'), folder()];
  await output(smserve('pack', folder(DOUBLE), '-o', archive));
  const server = await serve(archive, { TMPDIR: scratch });
  expect((await server.invoke(row(2))).outputs).toEqual({ y: [4] });
  expect(await server.stop()).toBe(0);
  expect(readdirSync(scratch)).toEqual([]);
});

describe('stopping', () => {
  test('SIGTERM finishes running and queued requests, finalizes the model and leaves no process', async () => {
    const gate = folder();
    const source = `
class TritonPythonModel:
    def execute(self, requests):
        print("running")
        ${waitForFile(join(gate, 'open'))}
        return [pb_utils.InferenceResponse([pb_utils.Tensor("y", r.inputs()[0].as_numpy())]) for r in requests]

    def finalize(self):
        open(${JSON.stringify(join(gate, 'finalized'))}, "w").close()
`;
    const server = await serve(pythonSource('slow', source, `${X_TO_Y} instance_group { count: 1 }`));
    const replies = [server.invoke(row(1)), server.invoke(row(2))];
    await server.waitFor(/running/);
    await server.request('GET', '/ping');
    const exit = server.stop('SIGTERM');
    await server.waitFor(/"stopping"/);
    write(gate, { open: '' });
    expect((await Promise.all(replies)).map((reply) => reply.outputs.y)).toEqual([[1], [2]]);
    expect(await exit).toBe(0);
    expect(existsSync(join(gate, 'finalized'))).toBe(true);
    expect(server.loaded('slow').pids.filter(isRunning)).toEqual([]);
  });

  test('SIGTERM does not cut short a response that the client is slow to read', async () => {
    const server = await serve(pythonModel('m', 'return np.zeros((1, 8_000_000), np.float32)'));
    const body = JSON.stringify({ ...row(1), parameters: { binary_data_output: true } });
    const response = await fetch(`${server.url}/invocations`, { method: 'POST', body });
    const exit = server.stop();
    await server.waitFor(/"stopping"/);
    expect((await response.arrayBuffer()).byteLength).toBeGreaterThan(32_000_000);
    expect(await exit).toBe(0);
  });

  test('SIGTERM during a load that never ends stops it', async () => {
    const server = new Server(pythonModel('stuck', 'return x', X_TO_Y, 'print("pid", os.getpid())\ntime.sleep(999)'));
    const [, pid] = await server.waitFor(/pid (\d+)/);
    expect(await server.stop()).toBe(0);
    expect(isRunning(Number(pid))).toBe(false);
  });

  test('workers do not outlive a front that is killed', async () => {
    const server = await serve(pipeline());
    const pids = server.logs.flatMap((record) => record.pids ?? []);
    await server.stop('SIGKILL');
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
    expect(pids).toHaveLength(3);
  });
});

describe('what is loaded', () => {
  test('with no settings, the entry model and all that it calls, each with a line in the log', async () => {
    const server = await serve(pipeline());
    expect(server.loadedModels).toEqual(['batcher', 'double', 'embedder', 'increment']);
    expect(server.loaded('double')).toMatchObject({ level: 'info', backend: 'onnxruntime', device: 'cpu', workers: 1 });
    expect((await server.invoke(row(1, 2))).json).toMatchObject({ model_name: 'batcher', outputs: [{ data: [3, 5] }] });
  });

  test.runIf(process.platform === 'linux')(
    'the front never loads ONNX Runtime, and its workers have telemetry off',
    async () => {
      const server = await serve(DOUBLE, { ORT_DISABLE_TELEMETRY: undefined });
      const [worker] = server.loaded('double').pids;
      expect(readFileSync(`/proc/${server.child.pid}/maps`, 'utf8')).not.toContain('onnxruntime');
      expect(readFileSync(`/proc/${worker}/maps`, 'utf8')).toContain('onnxruntime');
      expect(readFileSync(`/proc/${worker}/environ`, 'utf8').split('\0')).toContain('ORT_DISABLE_TELEMETRY=1');
    },
  );

  test('a model that is not preloaded loads on its first call', async () => {
    const server = await serve(pipeline(), { SMSERVE_PRELOAD_MODELS: ',' });
    expect(server.loadedModels).toEqual(['batcher']);
    expect((await server.invoke(row(1))).outputs).toEqual({ y: [3] });
  });

  test('a caller can pick any model, and a broken one that nothing needs does no harm', async () => {
    const server = await serve(
      { ...pipeline(), 'broken/config.pbtxt': '{' },
      { SAGEMAKER_TRITON_DEFAULT_MODEL_NAME: 'double' },
    );
    expect((await server.invoke(row(5))).outputs).toEqual({ y: [10] });
    expect(
      (await server.invoke(row(5), { 'x-amzn-sagemaker-custom-attributes': 'trace=1; model=increment' })).outputs,
    ).toEqual({ y: [6] });
    expect((await server.invoke(row(5), forModel('incremnt'))).failure).toMatch(/^404 .*did you mean 'increment'/);
    expect((await server.invoke(row(5), forModel('broken'))).failure).toMatch(
      /^400 CONFIG_SYNTAX: broken\/config.pbtxt:1/,
    );
  });
});

test.each([
  [
    DOUBLE,
    { SMSERVE_DEFAULT_MODEL: 'doubel' },
    "SMSERVE_DEFAULT_MODEL names 'doubel', which is not in the archive; did you mean 'double'?",
  ],
  [DOUBLE, { SMSERVE_PRELOAD_MODELS: 'other' }, "SMSERVE_PRELOAD_MODELS names 'other'"],
  [DOUBLE, { SMSERVE_TIMEOUT_SECONDS: 'soon' }, "SETTING_INVALID: SMSERVE_TIMEOUT_SECONDS is 'soon'"],
  [
    { ...DOUBLE, ...onnxModel('other', 'triple') },
    {},
    "nothing calls any of 'double', 'other'; set SMSERVE_DEFAULT_MODEL",
  ],
  [{ ...pipeline(), 'double/1/model.onnx': 'text' }, {}, "LOAD_FAILED: model 'double' failed to load"],
  [
    onnxModel(
      'm',
      'double',
      `${X_TO_Y} model_warmup { name: "w" batch_size: 1 inputs { key: "x" value { data_type: TYPE_FP32 dims: 2147483647 zero_data: true } } }`,
    ),
    {},
    "warm-up sample 'w': 'x' has dims [2147483647], and may have 67108864 elements",
  ],
  ['/no/such/model', {}, '/no/such/model does not exist'],
])('a failed start exits 1, with the cause as its last log record: %#', async (model, env, message) => {
  expect(await startFailure(model, env)).toContain(message);
});
