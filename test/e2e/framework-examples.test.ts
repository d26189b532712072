// The examples that use TensorFlow and PyTorch, through smserve local, against each framework run directly.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkTwoEnsembles, emulateExample, exampleFolder, resnetDirectly } from '../support/examples';
import { SAMPLES } from '../support/files';
import { directly, largestDifference, PHOTO, WITH_TENSORFLOW, WITH_TORCH } from '../support/frameworks';
import { output } from '../support/processes';
import { input } from '../support/server';

const DIGITS = [...Array(10).keys()];

/** The sample images as pixels, and what a SavedModel makes of them. */
function savedModelDirectly(directory: string): Promise<{ pixels: number[]; probabilities: number[][] }> {
  const code = `
import json, sys, numpy as np, tensorflow as tf
pixels = np.load(sys.argv[2])[:, 0]
answer = tf.saved_model.load(sys.argv[1]).signatures["serving_default"](pixels=pixels)["probabilities"]
print(json.dumps({"pixels": pixels.ravel().tolist(), "probabilities": answer.numpy().tolist()}))`;
  return directly(WITH_TENSORFLOW, code, directory, join(SAMPLES, 'all.npy'));
}

const prepare = (name: string, { SMSERVE_PYTHON }: typeof WITH_TORCH) =>
  output([join(SMSERVE_PYTHON, 'bin/python'), join(exampleFolder(name), 'prepare.py')]);

// Those that name no environment install TensorFlow, as a user's first run does.
describe('examples', { timeout: 900_000 }, () => {
  test('a script imports a package that only code/lib/requirements.txt lists', async () => {
    const local = await emulateExample('tensorflow-serving');
    const replies = await Promise.all(
      DIGITS.map((digit) =>
        local.send('Reader', readFileSync(join(SAMPLES, `${digit}.png`)), { ContentType: 'image/png' }),
      ),
    );
    const answers = replies.map(({ Body }) => JSON.parse(Body.transformToString()));
    const { probabilities } = await savedModelDirectly(join(exampleFolder('tensorflow-serving'), 'model/000000001'));
    expect(answers.map(({ digit }) => digit)).toEqual(probabilities.map((row) => row.indexOf(Math.max(...row))));
    expect(
      largestDifference(
        answers.map((answer) => answer.probabilities),
        probabilities,
      ),
    ).toBeLessThan(1e-5);
  });

  test('two copies of a SavedModel load on their first calls', async () => {
    const local = await emulateExample('many-saved-models', { env: WITH_TENSORFLOW });
    const expected = await savedModelDirectly(
      join(exampleFolder('many-saved-models'), 'model/digits/1/model.savedmodel'),
    );
    for (const TargetModel of ['digits-1.tar.gz', 'digits-2.tar.gz']) {
      expect(local.program.stdout).not.toContain(`${TargetModel} digits: tensorflow on`);
      const request = { inputs: [input('pixels', 'FP32', [10, 8, 8], expected.pixels)] };
      const { probabilities } = await local.outputs('Copies', request, { TargetModel });
      expect(largestDifference(probabilities, expected.probabilities)).toBeLessThan(1e-5);
      await local.program.waitFor(new RegExp(`${TargetModel} digits: tensorflow on`));
    }
  });

  test('two ensembles share an endpoint and the name of a step', async () => {
    await prepare('two-ensembles', WITH_TENSORFLOW);
    const { program } = await checkTwoEnsembles(1e-4);
    expect(program.stdout).toContain('images.tar.gz preprocess: smserve_image on cpu');
    expect(program.stdout).toContain('texts.tar.gz preprocess: python on cpu');
  });

  test('a pretrained ResNet-18 answers from behind model_fn', async () => {
    await prepare('pytorch-handler', WITH_TORCH);
    const local = await emulateExample('pytorch-handler', { env: WITH_TORCH });
    const { Body } = await local.send('Resnet', readFileSync(PHOTO), { ContentType: 'image/jpeg' });
    const answer = JSON.parse(Body.transformToString());
    const expected = (await resnetDirectly('normalise(T.CenterCrop(224)(T.Resize(256)(PIL.Image.open(file))))'))
      .sort((a, b) => b - a)
      .slice(0, 3);
    expect(answer[0].label).toMatch(/cat|tabby/);
    expect(
      largestDifference(
        answer.map(({ score }) => score),
        expected,
      ),
    ).toBeLessThan(1e-4);
  });
});
