import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, openSync } from 'node:fs';
import { createServer } from 'node:net';
import { describe, expect, test } from 'vitest';
import { folder, onCleanup } from '../support/files';
import { ONE_WORKER, pythonModel, pythonSource, X_TO_Y } from '../support/models';
import { smserve } from '../support/processes';
import { row, type Server, serve } from '../support/server';

const ALONE = X_TO_Y + ONE_WORKER;

const droppedIn = ({ logs }: Server) =>
  logs.reduce((sum, { event, lines }) => sum + (event === 'dropped' ? lines : 0), 0);

test.each([
  ['prints', 1_000_000, 'sys.stdout.write("1\\n" * 1_000_000)'],
  ['logs', 50_000, 'for _ in range(50_000): pb_utils.Logger.log_info("1" * 2000)'],
])('of a flood that a model %s, each line is logged or counted, and an error still shows', async (_, count, flood) => {
  const server = await serve(pythonModel('m', `${flood}\nraise ValueError("after the flood")`, ALONE));
  expect((await server.invoke(row(1))).status).toBe(500);
  const logged = () => server.lines.filter((line) => /"msg":"1+"/.test(line)).length;
  await expect.poll(() => logged() + droppedIn(server), { interval: 250 }).toBe(count);
  expect(droppedIn(server)).toBeGreaterThan(0);
  expect(await server.metric('smserve_log_lines_dropped_total')).toBe(droppedIn(server));
  expect(server.logs.some(({ level, msg }) => level === 'error' && /^Traceback.*after the flood/s.test(msg))).toBe(
    true,
  );
});

test("a worker's last words are reported, although the log dropped them", async () => {
  const server = await serve(pythonModel('m', 'sys.stderr.write("1\\n" * 200_000 + "goodbye\\n")\nos._exit(1)', ALONE));
  expect((await server.invoke(row(1))).json.error).toMatch(/its last output was:\n1\n1\n1\n1\ngoodbye$/);
});

test('every line is JSON that fits a CloudWatch event', async () => {
  const long = '"start" + "\\x01\\U0001f600" * 500_000 + "end"';
  const step = `export default { run() { throw new Error("start" + "\\x01".repeat(1e6) + "end"); } };`;
  const server = await serve(
    {
      ...pythonModel('m', `print(${long})\npb_utils.Logger.log_warn(${long})\nraise ValueError(${long})`, ALONE),
      'step/config.pbtxt': ALONE,
      'step/1/model.ts': step,
    },
    {
      SMSERVE_DEFAULT_MODEL: 'm',
      NODE_OPTIONS:
        '--import=data:text/javascript,process.on("SIGUSR2",()=>process.emitWarning(String(42)))'.replaceAll('"', "'"),
    },
  );
  for (const model of ['m', 'step'])
    expect((await server.request('POST', `/v2/models/${model}/infer`, row(1))).json.error).toMatch(/start.*end/s);
  server.child.kill('SIGUSR2');
  await server.waitFor(/"msg":"Warning: 42"/);
  await server.stop();
  expect(server.stderr).toBe('');
  expect(Math.max(...server.lines.map((line) => Buffer.byteLength(line)))).toBeLessThan(256 * 1024 - 26);
  const failures = server.logs.filter(({ code }) => code === 'MODEL_FAILED').map(({ msg }) => msg);
  expect(failures).toEqual(Array(2).fill(expect.stringMatching(/start.*\[\d+ characters left out\].*end/s)));
});

describe('a log that cannot be written', () => {
  const noisy = pythonModel('m', 'for _ in range(100): print("1" * 10_000)\nreturn x', ALONE);

  test('because nobody reads it holds up no request, and is whole once it is read', async () => {
    const server = await serve(noisy);
    server.child.stdout.pause();
    for (let count = 0; count < 15; count++) expect((await server.invoke(row(1))).status).toBe(200);
    server.child.stdout.resume();
    const logged = () => server.lines.filter((line) => line.includes('"stream":"stdout"')).length;
    await expect.poll(() => logged() + droppedIn(server), { interval: 250 }).toBe(1500);
  });

  test.runIf(existsSync('/dev/full'))('because the disk is full does not end the server', async () => {
    const finder = createServer().listen(0, '127.0.0.1');
    await once(finder, 'listening');
    const { port } = finder.address() as { port: number };
    await once(finder.close(), 'close');
    const [program, ...args] = smserve('serve', folder(noisy), '--port', String(port));
    const child = spawn(program, args, { stdio: ['ignore', openSync('/dev/full', 'w'), 'inherit'] });
    onCleanup(() => child.kill());
    const invoke = () =>
      fetch(`http://127.0.0.1:${port}/invocations`, { method: 'POST', body: JSON.stringify(row(1)) });
    await expect.poll(async () => (await invoke()).status).toBe(200);
    expect((await invoke()).status).toBe(200);
    child.kill();
    expect(await once(child, 'exit')).toEqual([0, null]);
  });
});

test.each(['fork', 'spawn', 'forkserver'])('a child started by %s can log and count, but not wait', async (method) => {
  const source = `
import multiprocessing

def work(index):
    pb_utils.Logger.log_warn(f"child {index}")
    pb_utils.Logger.log_info("é" * 50_000)
    pb_utils.MetricFamily("done", "", pb_utils.MetricFamily.COUNTER).Metric().increment(1)
    try:
        pb_utils.is_model_ready("m")
    except pb_utils.TritonModelException as error:
        return str(error)

class TritonPythonModel:
    def execute(self, requests):
        with multiprocessing.get_context("${method}").Pool(2) as pool:
            print(*set(pool.map(work, range(8))))
        return [pb_utils.InferenceResponse([pb_utils.Tensor("y", request.inputs()[0].as_numpy())]) for request in requests]
`;
  const server = await serve(pythonSource('m', source, ALONE));
  expect((await server.invoke(row(3))).outputs).toEqual({ y: [3] });
  await expect.poll(() => server.metric('done')).toBe(8);
  await server.stop();
  const textsAt = (wanted: string) =>
    server.logs.flatMap(({ level, model, msg }) => (model && level === wanted ? msg : []));
  expect(
    textsAt('warn')
      .filter((text) => text.startsWith('child'))
      .sort(),
  ).toEqual([0, 1, 2, 3, 4, 5, 6, 7].map((index) => `child ${index}`));
  expect(
    textsAt('info')
      .filter((text) => /^é+$/.test(text))
      .join(''),
  ).toHaveLength(8 * 50_000);
  expect(textsAt('info')).toContainEqual(expect.stringMatching(/^a child process cannot wait for the server/));
});

test('custom metrics stop gaining series at their limit, and say so once', async () => {
  const family = 'family = pb_utils.MetricFamily("seen", "", pb_utils.MetricFamily.COUNTER)';
  const body = `${family}\nfor index in range(10_050): family.Metric({"id": index}).increment(1)\nreturn x`;
  const server = await serve(pythonModel('m', body, ALONE));
  expect((await server.invoke(row(1))).status).toBe(200);
  expect([await server.metric('seen{id="9999"}'), await server.metric('seen{id="10000"}')]).toEqual([1, undefined]);
  expect(server.stdout.match(/10000 series of custom metrics/g)).toHaveLength(1);
});
