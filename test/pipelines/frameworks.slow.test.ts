// Each kind of model that the runtime serves, as a step. Hugging Face's is tested beside its environment, in test/frameworks.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Step } from '../../dist/lib';
import { folder, onnx } from '../support/files';
import { largestDifference, made, savedModel, WITH_FORESTS, WITH_TENSORFLOW, WITH_TORCH } from '../support/frameworks';
import { servePipeline } from '../support/pipelines';

const file = (name: string, content: string | Buffer) => join(folder({ [name]: content }), name);
const double = (options?) => Step.model(file('double.onnx', onnx('double')), options);

test("TorchScript's tensors are named by its forward method", async () => {
  const steps = [double(), Step.model(file('pair.pt', made('torch/pair.pt')), { inputs: { left: 'y', right: 'x' } })];
  const server = await servePipeline(steps, {}, WITH_TORCH);
  expect(await server.ask({ x: [[1, -2]] })).toEqual({ output__0: [[1, -2]], output__1: [[true, false]] });
});

test('a script for the PyTorch container is a step', async () => {
  const script =
    'import torch\ndef model_fn(folder): return torch.nn.Identity()\ndef predict_fn(data, model): return data + 1\n';
  const server = await servePipeline([double(), Step.model(folder({ 'code/inference.py': script }))], {}, WITH_TORCH);
  expect(
    await server.ask({
      x: [
        [1, 2],
        [3, 4],
      ],
    }),
  ).toEqual({
    predictions: [
      [3, 5],
      [7, 9],
    ],
  });
});

test("a SavedModel is a step, also in TensorFlow Serving's layout", async () => {
  const steps = [
    double(),
    Step.model(folder(savedModel('export/0001', 'triple')), { name: 'saved', inputs: { x: 'y' } }),
  ];
  const server = await servePipeline(steps, {}, WITH_TENSORFLOW);
  expect(await server.ask({ x: [[1, 2]] })).toEqual({ y: [[6, 12]] });
});

test('a booster and an estimator are steps', async () => {
  const expected = JSON.parse(String(made('forests/expected.json')));
  const steps = [
    Step.model(file('booster.json', made('forests/binary.json'))),
    Step.model(file('words.joblib', made('forests/text.joblib')), {
      inputs: { rows: 'text' },
      inputTypes: { rows: 'BYTES[-1]' },
    }),
  ];
  const server = await servePipeline(steps, { outputs: { score: 'booster', liked: 'words' } }, WITH_FORESTS);
  const many = (rows: unknown[]) => Array(150).fill(rows).flat();
  const answer = await server.ask({ rows: many(expected.rows), text: many(['good', 'bad']) });
  expect(largestDifference(answer.score, many(expected.binary))).toBeLessThan(1e-6);
  expect(answer.liked).toEqual(many([1, 0]));
  expect(await server.ask({ rows: [[1, 2]], text: 'good' })).toMatch(/^400 INPUT_SHAPE/);
});
