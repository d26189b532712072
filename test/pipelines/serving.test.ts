import { join } from 'node:path';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { Step } from '../../dist/lib';
import { folder, onnx } from '../support/files';
import { largestDifference, npy, typed } from '../support/frameworks';
import { chain, declare, onnxModel, pythonModel, X_TO_Y } from '../support/models';
import { servePipeline, TOKENIZER } from '../support/pipelines';
import { input, serve } from '../support/server';

const IMPORT = "import { defineStep, tensor, texts } from 'cdk-sagemaker-serving/step';\n";
const file = (name: string, content: string | Buffer, others = {}) =>
  join(folder({ [name]: content, ...others }), name);
const model = (name: string, options?) => Step.model(file(`${name}.onnx`, onnx(name)), options);
const tokenizer = (options?) => Step.tokenizer(file('tokenizer.json', TOKENIZER), options);
const range = (length: number) => Array.from({ length }, (_, index) => index);

describe('text', () => {
  test('a tokenizer, a model and pooling give an embedding for each text or pair, however many there are', async () => {
    const server = await servePipeline([tokenizer(), model('encoder'), Step.meanPooling()]);
    const [red, fox, pair] = [
      [3, 0, 1],
      [4, 0, 1],
      [3.4, 0.4, 1],
    ];
    expect(await server.ask({ text: 'red' })).toEqual({ embedding: [red] });
    expect(await server.ask({ text: ['red', 'fox fox fox'] })).toEqual({ embedding: [red, fox] });
    expect(await server.ask({ text: [['red', 'fox']] })).toEqual({ embedding: [pair] });
    expect((await server.invoke('red', typed('text/plain'))).outputs).toEqual({ embedding: red });
    expect((await server.invoke({ inputs: [input('text', 'BYTES', [1, 1], ['red'])] })).outputs).toEqual({
      embedding: red,
    });
    expect(await server.ask({ text: [['a', 'b', 'c']] })).toMatch(/^400 .*a row is one text or a pair/);

    const isRed = (index: number) => index % 3 === 0 || index > 70;
    expect(await server.ask({ text: range(100).map((index) => (isRed(index) ? 'red' : 'fox fox fox')) })).toEqual({
      embedding: range(100).map((index) => (isRed(index) ? red : fox)),
    });
  });

  test('one query is paired with each passage, and the best rows are kept', async () => {
    const server = await servePipeline([
      tokenizer({ inputs: { text: 'query', text_pair: 'passages' } }),
      model('encoder', { maxBatchSize: 2 }),
      Step.meanPooling({ normalize: true }),
      Step.script(file('score.py', 'def run(embedding):\n    return embedding[:, 1].astype(float)\n')),
      Step.topK({ k: 2, acrossRows: true, inputs: { labels: 'passages' } }),
    ]);
    const answer = await server.ask({ query: 'fox', passages: ['red', 'red red red', '', 'red red', 'fox'] });
    expect(answer).toMatchObject({ labels: ['red red red', 'red red'], indices: [1, 3] });
    expect(answer.scores[0]).toBeCloseTo(4 / Math.hypot(25, 4, 7), 6);
    expect(await server.ask({ query: ['a', 'b'], passages: ['a', 'b', 'c'] })).toMatch(
      /^400 .*has 2 texts and .* has 3/,
    );
  });

  test('a tokenizer with a config of its own takes pairs, in one input or in two', async () => {
    const outputs = declare('output', 'input_ids', 'INT64') + declare('output', 'token_type_ids', 'INT64');
    const step = (name: string, inputs: string) => ({
      [`${name}/config.pbtxt`]: `backend: "smserve_tokenizer" max_batch_size: 4 ${inputs} ${outputs}`,
      [`${name}/1/tokenizer.json`]: TOKENIZER,
    });
    const server = await serve(
      {
        ...step('one', declare('input', 'x', 'STRING', '2')),
        ...step('two', declare('input', 'a', 'STRING', '1') + declare('input', 'b', 'STRING', '1')),
      },
      { SAGEMAKER_TRITON_DEFAULT_MODEL_NAME: 'one' },
    );
    const expected = { input_ids: [[2, 4, 3, 5, 3]], token_type_ids: [[0, 0, 0, 1, 1]] };
    expect((await server.invoke({ x: [['red', 'fox']] })).json).toEqual(expected);
    expect((await server.request('POST', '/v2/models/two/infer', { a: 'red', b: 'fox' })).json).toEqual(expected);
  });

  test("the first token's embedding can stand for the text", async () => {
    const server = await servePipeline([tokenizer(), model('encoder'), Step.clsPooling()]);
    expect(await server.ask({ text: ['fox', 'red fox'] })).toEqual({
      embedding: [
        [2, 0, 1],
        [2, 0, 1],
      ],
    });
  });
});

test('an image gets the size that the model takes, and a model for one row gets many', async () => {
  const labels = file('labels.txt', '\ufeffred\r\ngreen\r\nblue\r\n\r\n');
  const server = await servePipeline([Step.image(), model('channels'), Step.topK({ k: 2, labels, softmax: true })]);
  const picture = (background: string) =>
    sharp({ create: { width: 9, height: 9, channels: 3, background } })
      .png()
      .toBuffer();
  const [red, blue] = [await picture('#ff3300'), await picture('#0033ff')];
  expect((await server.invoke(red, typed('image/png'))).outputs.labels).toEqual(['red', 'green']);

  const answer = await server.ask({ image: range(40).map((index) => (index % 2 ? blue : red).toString('base64')) });
  expect(answer.labels).toEqual(range(40).map((index) => [index % 2 ? 'blue' : 'red', 'green']));
  const total = Math.E + Math.exp(0.2) + 1;
  expect(largestDifference(answer.scores[39], [Math.E / total, Math.exp(0.2) / total])).toBeLessThan(1e-6);
  expect(await server.ask({ image: [...range(33).map(() => red.toString('base64')), 'no image'] })).toMatch(
    /^400 .*rows 32 to 33: .*at index 1/,
  );
});

test('a step gets no more rows than its batch, and the responses are joined in order', async () => {
  const server = await servePipeline([model('batch_size', { maxBatchSize: 4 })]);
  const { y, rows } = await server.ask({ x: range(10).map((index) => [index]) });
  expect(y.flat()).toEqual(range(10));
  expect(Math.max(...rows.flat())).toBe(4);
  expect(await server.ask({ x: [1, 2] })).toEqual({ y: [[1, 2]], rows: [[1, 1]] });
  expect((await server.invoke(npy('<i4', [2], Int32Array.of(1, 2)), typed('application/x-npy'))).outputs.y).toEqual([
    1, 2,
  ]);
  expect(await server.ask({ x: range(300_000).map(() => [0]) })).toMatch(/^413 .*send at most 262144/);
});

test('branches are wired by name, and each open end is in the response', async () => {
  const sum = `${IMPORT}import { offset } from './shared/offset.js';
export default defineStep({
  load: ({ directory }) => JSON.parse(require('node:fs').readFileSync(\`\${directory}/names.json\`, 'utf8')),
  run({ inputs }, names) {
    const [a, b] = [inputs.get('a', 'FP32'), inputs.get('b', 'FP32')];
    const sum = tensor('FP32', a.shape, a.data.map((value, index) => value + b.data[index] + offset));
    return { sum, name: tensor('BYTES', [1], names) };
  },
});`;
  const beside = { 'shared/offset.ts': 'export const offset: number = 100;', 'names.json': '["sum"]' };
  const server = await servePipeline([
    model('double'),
    model('triple', { inputs: { x: 'x' } }),
    Step.script(file('add.ts', sum, beside), { inputs: { a: 'double', b: 'triple.y' } }),
    model('scalars', { inputs: { x: 'other' } }),
  ]);
  expect(await server.ask({ x: [[1, 2]], other: [5, 6, 7] })).toEqual({
    sum: [[105, 110]],
    name: ['sum'],
    y: [-5, -6, -7],
  });
});

test('Python functions need no declarations between them, and a ValueError is a 400', async () => {
  const first = `from helpers import length
def load():
    return 10
def run(text: list[str], state):
    if "" in text:
        raise ValueError("a text is empty")
    result = {"cubes": [[[length(each)]] for each in text]}
    result["words"] = [each.upper() for each in text]
    return result
`;
  const second =
    'def run(cubes, words, shift=1):\n    return dict(x=cubes[:, 0] + shift, shouted=[each + "!" for each in words])\n';
  const server = await servePipeline(
    [
      Step.script(file('tokenize.py', first, { 'helpers.py': 'length = len' })),
      Step.script(file('second-step.py', second)),
      model('double'),
    ],
    { outputs: { doubled: 'double.y', shouted: 'shouted' } },
  );
  expect(await server.ask({ text: ['é', 'fox'] })).toEqual({ doubled: [[4], [8]], shouted: ['É!', 'FOX!'] });
  expect(await server.ask({ text: '' })).toMatch(/^400 .*a text is empty \(tokenize.py, line 6\)/);
});

test("models with configs of their own, an ensemble among them, and Triton's Python class are steps", async () => {
  const repository = folder({
    ...chain('both', ['double', 'triple']),
    ...onnxModel('double', 'double', X_TO_Y),
    ...onnxModel('triple', 'triple', X_TO_Y),
  });
  const { 'm/1/model.py': source } = pythonModel('m', 'return x + 1');
  const external = file('big.onnx', onnx('external'), { 'weights.bin': Buffer.from(Float32Array.of(2).buffer) });
  const server = await servePipeline([
    Step.model(repository),
    Step.model(folder({ 'model.py': source }), { name: 'add' }),
    Step.model(external),
  ]);
  expect(await server.ask({ x: range(20).map((index) => [index]) })).toEqual({
    y: range(20).map((index) => [12 * index + 2]),
  });
});

test('steps that give their inputs the same name run in turn', async () => {
  const scale = 'from json import load\nasync def run(x, /):\n    return x / 100\n';
  const rows = 'def run(x, word: str):\n    return [{"sum": row.sum(), "word": word} for row in x]\n';
  const server = await servePipeline([
    Step.script(file('scale.py', scale)),
    model('double'),
    model('triple'),
    Step.script(file('rows.py', rows), { inputs: { x: 'y', word: 'name' } }),
  ]);
  expect(
    await server.ask({
      x: [
        [100, 200],
        [0, 100],
      ],
      name: 'a',
    }),
  ).toEqual({ sum: [18, 6], word: ['a', 'a'] });
  expect(await server.ask({ x: [[1]], name: ['a', 'b'] })).toMatch(/^400 .*takes one text, got 2/);
});

test('a handler gets the kind of body that its script accepts', async () => {
  const script = (type: string, result: string) => ({
    'code/inference.py': `def model_fn(folder): pass
def transform_fn(model, body, content_type, accept):
    if content_type != "${type}":
        raise ValueError(content_type)
    return ${result}
`,
  });
  const server = await servePipeline([
    Step.model(folder(script('text/csv', '"\\n".join(line[::-1] for line in body.splitlines()), "text/csv"')), {
      name: 'lines',
      inputTypes: { rows: 'INT32[-1, 2]' },
    }),
    Step.model(folder(script('image/png', `'{"size": %d}' % len(body), "application/json"`)), {
      name: 'files',
      inputs: { image: 'image' },
      outputTypes: { size: 'INT32[-1]' },
    }),
  ]);
  const image = [20, 30].map((size) => Buffer.alloc(size, 255).toString('base64'));
  expect(
    await server.ask({
      rows: [
        [1, 2],
        [3, 4],
      ],
      image,
    }),
  ).toEqual({
    predictions: [
      [2, 1],
      [4, 3],
    ],
    size: [20, 30],
  });
});
