import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { folder, under } from '../support/files';
import { onnxModel, pythonModel } from '../support/models';
import { input, serveMany } from '../support/server';
import { percentiles, post, report, spread } from './tools';

const root = folder({
  ...under('large', onnxModel('m', 'large')),
  ...under('small', onnxModel('m', 'double')),
  ...under('python', pythonModel('m', 'return x')),
  ...under('needy', { ...pythonModel('m', 'return x'), 'requirements.txt': 'scikit-learn\npandas\n' }),
});

const data = Array.from({ length: 280_000 }, (_, index) => Math.sin(index));
const LARGE_JSON = Buffer.from(JSON.stringify({ inputs: [input('x', 'FP32', [1, data.length], data)] }));

type Platform = Awaited<ReturnType<typeof serveMany>>;

const WORK: Record<string, (platform: Platform) => Promise<void>> = {
  loads: ({ load, unload }) =>
    spread(100, 4, async (turn) => {
      const replies = [await load(`${turn}`, turn % 2 ? 'large' : 'python'), await unload(`${turn}`)];
      expect(replies.map(({ status }) => status)).toEqual([200, 200]);
    }),
  'an install': async ({ load }) => expect((await load('needy')).status).toBe(200),
  'JSON bodies of 5 MB': async ({ load, server }) => {
    await load('small');
    await spread(200, 8, async () =>
      expect((await post(`${server.url}/models/small/invoke`, LARGE_JSON)).status).toBe(200),
    );
  },
};

// The times are reported, not asserted.
test.each(Object.keys(WORK))('/ping responds during %s', async (name) => {
  const platform = await serveMany(root, { SMSERVE_CACHE_DIR: folder() });
  const times: number[] = [];
  const work = WORK[name](platform).then(() => true);
  do {
    const start = performance.now();
    expect(await platform.server.ping()).toBe(200);
    times.push(performance.now() - start);
  } while (!(await Promise.race([work, sleep(5)])));
  report(`/ping during ${name}`, percentiles(times));
});
