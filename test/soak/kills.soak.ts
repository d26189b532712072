import { expect, test } from 'vitest';
import { readProc } from '../../runtime/base/proc';
import { ONE_WORKER, onnxModel, pipeline, pythonModel, stepModel, X_TO_Y } from '../support/models';
import { descendantsOf } from '../support/processes';
import { forModel, row, serve } from '../support/server';
import { post, randomSource, report, spread, tally } from './tools';

const KILL_EVERY_MS = 300;

const EXPECTED: Record<string, (x: number) => number> = {
  double: (x) => 2 * x,
  batched: (x) => 3 * x,
  increment: (x) => x + 1,
  gathered: (x) => -x,
  script: (x) => x,
  embedder: (x) => 2 * x + 1,
  batcher: (x) => 2 * x + 1,
};

const isWorker = (pid: number) => /smserve_main|node-worker/.test(readProc(`/proc/${pid}/cmdline`));

test.each([
  { requests: 100_000, fronts: 0 },
  { requests: 40_000, fronts: 2 },
])('every request gets its own response while workers are killed: %j', async ({ requests, fronts }) => {
  const batching = `${X_TO_Y} dynamic_batching {}\n`;
  const server = await serve(
    {
      ...pipeline(),
      ...onnxModel('batched', 'triple', batching),
      ...pythonModel('gathered', 'return -x', batching + ONE_WORKER),
      ...stepModel('script', 'export default { run: ({ inputs }) => ({ y: inputs.get("x") }) };'),
    },
    { SAGEMAKER_TRITON_DEFAULT_MODEL_NAME: 'batcher', SMSERVE_EXTRA_FRONTS: String(fronts) },
  );
  const { below, pick } = randomSource();
  const [outcomes, wrong] = [tally(), [] as string[]];
  for (const model of Object.keys(EXPECTED))
    expect((await server.invoke(row(1), forModel(model))).outputs.y).toEqual([EXPECTED[model](1)]);

  // A worker whose fork server has been killed is no longer a descendant, and must still get its share of the kills.
  let workers: number[] = [];
  const killOne = () => {
    try {
      workers = [...new Set([...workers, ...descendantsOf(server.child.pid)])].filter(isWorker);
      process.kill(pick(workers), 'SIGKILL');
      outcomes.add('kills');
    } catch {
      // The process had already exited.
    }
  };
  const killer = setInterval(killOne, KILL_EVERY_MS);
  await spread(requests, 32, async (index) => {
    const model = pick(Object.keys(EXPECTED));
    const values = Array.from({ length: below(200) === 0 ? 30_000 : 1 + below(3) }, (_, offset) => index + offset);
    const isMistaken = below(20) === 0;
    const body = JSON.stringify({ id: String(index), ...row(...values) });
    const reply = await post(
      `${server.url}/invocations`,
      isMistaken ? body.replace('FP32', 'FP64') : body,
      forModel(model),
    );
    const isRight =
      reply.status === 200
        ? !isMistaken && reply.json.id === String(index) && `${reply.outputs.y}` === `${values.map(EXPECTED[model])}`
        : isMistaken
          ? reply.status === 400
          : reply.status >= 500 && /SIGKILL|did not say how/.test(reply.text);
    if (!isRight) wrong.push(`${model} ${index}: ${reply.text.slice(0, 200)}`);
    outcomes.add(reply.status === 200 ? 'succeeded' : reply.json.code);
  }).finally(() => clearInterval(killer));

  report(`${requests} requests, ${fronts} extra front processes`, { ...outcomes.counts, wrong: wrong.length });
  expect(wrong.slice(0, 10)).toEqual([]);
  expect(outcomes.counts.WORKER_DIED).toBeGreaterThan(0);
  await expect.poll(() => server.ping()).toBe(200);
});
