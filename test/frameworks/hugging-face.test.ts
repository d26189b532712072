// Archives for AWS's Hugging Face container, beyond the recorded ones, and models from the Hub.
import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { Step } from '../../dist/lib';
import { folder, under } from '../support/files';
import { PHOTO, typed } from '../support/frameworks';
import { checkHubExample, SENTIMENT } from '../support/hub-example';
import { servePipeline } from '../support/pipelines';
import { BERT, IMAGE_CLASSIFIER, recorded } from '../support/recorded';
import { replay } from '../support/replay';
import { type Server, serve, serveMany } from '../support/server';
import { sendTogether } from '../support/together';

const ONE = { SAGEMAKER_MODEL_SERVER_WORKERS: '1' };

describe('Hugging Face', { timeout: 900_000 }, () => {
  let server: Server;
  let environment: { SMSERVE_PYTHON: string };
  beforeAll(async () => {
    server = await serve(BERT, ONE);
    const code =
      'import sys, transformers\ndef model_fn(folder): pass\ndef predict_fn(data, model): return [sys.prefix]';
    const probe = await serve({ ...BERT, 'code/inference.py': code }, ONE);
    environment = { SMSERVE_PYTHON: (await probe.invoke({})).json[0] };
    expect(environment.SMSERVE_PYTHON).toContain(process.env.SMSERVE_CACHE_DIR);
    await probe.stop();
  }, 900_000);

  test('CSV from a spreadsheet gives the same as JSON', async () => {
    const texts = ['the café, good', 'we hate\r\nthe rain'];
    const csv = `\uFEFFid,Inputs\r\n${texts.map((text, index) => `${index},"${text}"\r\n`).join('')}`;
    expect((await server.invoke(csv, typed('text/csv; charset=utf-8'))).json).toEqual(
      (await server.invoke({ inputs: texts })).json,
    );
  });

  test('texts that wait together are classified in one call, each as it would be alone', async () => {
    const bodies = [
      ...['good', 'the film was very good', 'we hate the rain', '', 'bad '.repeat(40)].map((inputs) => ({ inputs })),
      { inputs: 'the rain', parameters: { top_k: 2 } },
      { inputs: ['good', 'bad'] },
      { inputs: 'the film', parameters: { truncation: true } },
    ];
    const sends = bodies.map((body) => () => server.invoke(body));
    const rounded = ({ text }) =>
      JSON.parse(text, (key, value) => (key === 'score' ? expect.closeTo(value, 5) : value));
    const alone = [];
    for (const send of [...sends, ...sends]) alone.push(rounded(await send()));
    const { replies, batches } = await sendTogether(server, server.loadedModels[0], sends);
    expect(replies.map(({ json }) => json)).toEqual(alone.slice(sends.length));
    expect(batches).toBeLessThan(sends.length / 2);
  });

  test('as a step of a pipeline, it takes texts and gives a label and a score for each', async () => {
    const texts = ['the film was very good', 'we hate the rain'];
    const pipeline = await servePipeline([Step.model(folder(BERT))], {}, environment);
    const results = (await server.invoke({ inputs: texts })).json;
    expect(await pipeline.ask({ text: texts })).toEqual({
      label: results.map(({ label }) => label),
      score: results.map(({ score }) => expect.closeTo(score, 5)),
    });
    await pipeline.stop();
  });

  test.each<[unknown, Record<string, string>, RegExp]>([
    ['inputs\ngood, but slow', typed('text/csv'), /^400 INPUT_SHAPE: .*row 2 has 2 fields/],
    ['inputs\ngood\n\nbad', typed('text/csv'), /^400 INPUT_SHAPE: .*row 3 is blank/],
    ['id;inputs\n1;good\n;\n', typed('text/csv'), /^400 INPUT_DATA: .*row 3 has only delimiters/],
    [['good'], {}, /^400 INPUT_DATA: .*must be an object/],
    [{ inputs: 'good '.repeat(100) }, {}, /^400 MODEL_REJECTED_INPUT/],
    [{ inputs: 'good', parameters: { colour: 1 } }, {}, /^400 MODEL_REJECTED_INPUT: .*colour/],
    [{ inputs: ['good'], parameters: { top_k: 2 } }, { accept: 'text/csv' }, /^406 .*no table/],
    ['<a/>', typed('application/xml'), /^415 /],
  ])('a mistake is named: %#', async (body, headers, failure) => {
    expect((await server.invoke(body, headers)).failure).toMatch(failure);
  });

  test("a script can extend the toolkit's conversions, take the context, and return an image", async () => {
    const code = `
from sagemaker_huggingface_inference_toolkit import content_types, decoder_encoder
def input_fn(body, content_type, context): return decoder_encoder.decode(body, content_type)["inputs"]
def predict_fn(data, model): return (model(data)[0]["label"], content_types.PNG) if isinstance(data, str) else data.resize((2, 3))`;
    const own = await serve({ ...BERT, 'code/inference.py': code }, ONE);
    expect((await own.invoke({ inputs: 'the film was very good' })).json).toEqual(['neutral', 'image/png']);
    const { bytes, headers } = await own.invoke(readFileSync(PHOTO), typed('image/jpeg', { accept: 'image/png' }));
    expect([headers.get('content-type'), bytes.readUInt32BE(16), bytes.readUInt32BE(20)]).toEqual(['image/png', 2, 3]);
  });

  test('each archive of a multi-model endpoint has its own task, and HF_MODEL_ID is not used', async () => {
    const root = folder({ ...under('a', BERT), ...under('b', recorded('huggingface-text-generation')) });
    const many = await serveMany(root, { ...ONE, HF_MODEL_ID: SENTIMENT });
    for (const name of ['a', 'b']) expect((await many.load(name)).status).toBe(200);
    expect((await many.invoke('a', { inputs: 'the film was very good' })).json[0].label).toBe('neutral');
    expect((await many.invoke('b', { inputs: 'we love the' })).json[0].generated_text).toMatch(/^we love the sun/);
  });

  // These two would each install torch once more, which test/release/hugging-face.test.ts lets them do.
  test('an image classifier answers as recorded', () => replay(IMAGE_CLASSIFIER, environment));

  test('the example serves DistilBERT from the Hub offline, as HF_MODEL_ID does with a network', () =>
    checkHubExample(environment));
});
