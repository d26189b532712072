// The embeddings example, with the real all-MiniLM-L6-v2.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { emulateExample, exampleFolder, minilmDirectly } from '../support/examples';
import { declare, parameter } from '../support/models';
import { output } from '../support/processes';
import { input, serve } from '../support/server';

const EXAMPLE = exampleFolder('embeddings');

// More than one chunk of the batcher, in no order of length, with one text that must be cut.
const TEXTS = [
  'A fox is running through the snow.',
  'The invoice is due on Friday.',
  'An animal runs across a wintry field.',
  'Ça coûte très cher, n’est-ce pas? 你好 🙂',
  '',
  'word '.repeat(400),
  ...Array.from({ length: 15 }, (_, index) => `Sentence ${index} ${'and more '.repeat((index * 7) % 11)}`),
];

let reference: { ids: number[]; embedding: number[] }[];
beforeAll(async () => {
  await output(['python3', 'download.py'], { cwd: EXAMPLE });
  reference = await minilmDirectly(TEXTS);
});

test("boto3 with tritonclient's binary bodies gets the reference's embeddings through smserve local", {
  timeout: 300_000,
}, async () => {
  const local = await emulateExample('embeddings');
  expect(readFileSync(join(local.assembly, 'EmbeddingsExample.template.json'), 'utf8')).toContain(
    '"embedder,tokenizer,transformer,pooler"',
  );
  const env = { AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME: local.url, AWS_DEFAULT_REGION: 'us-east-1' };
  const embeddings: number[][] = JSON.parse(
    await output(['python3', 'client.py', 'Embeddings', ...TEXTS], { cwd: EXAMPLE, env }),
  );

  expect(embeddings.map(({ length }) => length)).toEqual(TEXTS.map(() => 384));
  const errors = embeddings.flatMap((row, text) =>
    row.map((value, index) => Math.abs(value - reference[text].embedding[index])),
  );
  expect(Math.max(...errors)).toBeLessThan(1e-4);
  const likenessToFirst = (text: number) =>
    embeddings[0].reduce((sum, value, index) => sum + value * embeddings[text][index], 0);
  expect(likenessToFirst(2)).toBeGreaterThan(likenessToFirst(1) + 0.3);
});

test("the ready tokenizer step gives the Python package's ids", async () => {
  const server = await serve({
    'config.pbtxt': `backend: "smserve_tokenizer" max_batch_size: 1 ${declare('input', 'text', 'STRING', '1')} ${declare('output', 'input_ids', 'INT64')} ${parameter('max_length', '256')}`,
    'tokenizer.json': readFileSync(join(EXAMPLE, 'models/tokenizer/1/tokenizer.json')),
  });
  const replies = await Promise.all(
    TEXTS.map((text) => server.invoke({ inputs: [input('text', 'BYTES', [1, 1], [text])] })),
  );
  expect(replies.map((reply) => reply.outputs.input_ids)).toEqual(reference.map(({ ids }) => ids));
});
