import { expect, test } from 'vitest';
import { METRICS_EVENT } from '../../core/base/model-metrics';
import { folder, under } from '../support/files';
import { onnxModel, pythonModel } from '../support/models';
import { forModel, input, row, serve, serveMany } from '../support/server';

const root = folder(under('a', pythonModel('m', 'assert x[0, 0] > 0\nreturn x')));

test("metrics have Triton's names and the archive as a label, and leave with the archive", async () => {
  const { server, load, unload, invoke } = await serveMany(root);
  await Promise.all([load('one', 'a'), load('two', 'a')]);
  for (const value of [1, 2, -1]) await invoke('one', row(value));
  const of = (name: string, archive = 'one') => server.metric(`${name}{archive="${archive}",model="m",version="1"}`);
  expect([
    await of('nv_inference_request_success'),
    await of('nv_inference_request_failure'),
    await of('nv_inference_count'),
    await of('nv_inference_request_success', 'two'),
    await server.metric('smserve_archive_loads_total{outcome="loaded"}'),
  ]).toEqual([2, 1, 2, 0, 2]);
  expect(await of('nv_inference_compute_infer_duration_us')).toBeGreaterThan(0);
  await unload('one');
  expect([await of('nv_inference_count'), await server.metric('smserve_archive_evictions_total')]).toEqual([
    undefined,
    1,
  ]);
});

test('the records for CloudWatch count each request once, the last at an unload', async () => {
  const { server, load, unload, invoke } = await serveMany(root, { SMSERVE_FIGURES_SECONDS: '1' });
  const records = () => server.logs.filter(({ event }) => event === METRICS_EVENT);
  await load('a');
  await invoke('a');
  await expect.poll(() => records().length).toBe(1);
  await invoke('a', row(-1));
  await unload('a');
  await expect.poll(records).toMatchObject([
    { archive: 'a', model: 'm', requests: 1, failures: 0 },
    { archive: 'a', model: 'm', requests: 1, failures: 1 },
  ]);
});

test('payloads and secrets stay out of the log, at any level', async () => {
  const server = await serve(onnxModel('m', 'double'), {
    SMSERVE_LOG_LEVEL: 'debug',
    SMSERVE_PYTHON_INDEX_CREDENTIALS: 'user:private',
    AWS_SECRET_ACCESS_KEY: 'private',
  });
  const headers = { authorization: 'private', 'x-amzn-sagemaker-custom-attributes': 'token=private' };
  const bodies = [row(987654.5), '{"private', { inputs: [input('x', 'FP32', [1, 1], ['private'])] }];
  expect(await Promise.all(bodies.map(async (body) => (await server.invoke(body, headers)).status))).toEqual([
    200, 400, 400,
  ]);
  await server.invoke(row(1), forModel('private'));
  await server.stop();
  expect(server.stdout + server.stderr).not.toMatch(/private|987654/);
});

test("a caller's text cannot forge a log line or a metric", async () => {
  const forged = '\n{"level":"fatal","event":"forged"}\r\nforged 1\n"}';
  const echo = pythonModel(
    'm',
    'print(request.request_id())\npb_utils.Logger.log_info(request.request_id())\nraise ValueError(request.request_id())',
  );
  const { server, load, invoke } = await serveMany(folder(under('a', echo)));
  expect((await load(forged, 'a')).status).toBe(200);
  expect((await invoke(encodeURIComponent(forged), { id: forged, ...row(1) })).status).toBe(500);
  expect(await server.metric('forged')).toBeUndefined();
  await server.stop();
  expect(server.stdout).toContain('forged');
  expect(server.logs.filter(({ event, time }) => event === 'forged' || !time)).toEqual([]);
});
