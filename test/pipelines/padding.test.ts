// Texts of different lengths that share a batch.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Step } from '../../dist/lib';
import { folder, onnx } from '../support/files';
import { servePipeline, TOKENIZER } from '../support/pipelines';
import { sendTogether } from '../support/together';

const words = (count: number) => Array.from({ length: count }, (_, index) => (index % 3 ? 'red' : 'fox')).join(' ');

/** The last is far longer, and so runs apart. The outputs of the long ones go through shared memory. */
const TEXTS = [[words(40)], [words(41)], [words(43), words(2)], [words(44)], [words(45)], [words(42)], [words(300)]];

async function compare(model: string, env = {}) {
  const root = folder({ 'tokenizer.json': TOKENIZER, 'model.onnx': onnx(model) });
  const steps = [Step.tokenizer(join(root, 'tokenizer.json')), Step.model(join(root, 'model.onnx'), { name: 'model' })];
  const server = await servePipeline(
    steps,
    { outputs: { hidden: 'hidden', rows: 'rows' } },
    { SMSERVE_MAX_WORKERS: '1', ...env },
  );
  const sends = TEXTS.map((text) => () => server.invoke({ text }));
  const alone = [];
  for (const send of sends) alone.push((await send()).json.hidden);
  const { replies } = await sendTogether(server, 'model', sends);
  expect(replies.map(({ json }) => json.hidden)).toEqual(alone);
  return { server, mostRows: Math.max(...replies.flatMap(({ json }) => json.rows.flat())) };
}

test('they are padded, and each caller gets what it would alone', async () => {
  expect((await compare('masked')).mostRows).toBeGreaterThanOrEqual(5);
});

test('they run apart if padding would change the outputs', async () => {
  const { server, mostRows } = await compare('unmasked');
  expect(mostRows).toBe(2);
  expect(server.stdout).toContain('padding may change its outputs');
});

test('they run apart if the setting says so', async () => {
  expect((await compare('masked', { SMSERVE_JOIN_REQUESTS: 'false' })).mostRows).toBe(2);
});
