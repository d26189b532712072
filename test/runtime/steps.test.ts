import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { beforeAll, describe, expect, test } from 'vitest';
import { SAMPLES } from '../support/files';
import { declare, onnxModel, parameter, stepModel, X_TO_Y } from '../support/models';
import { forModel, input, row, type Server, serve, startFailure } from '../support/server';

const IMPORT = "import { defineStep, InputError, tensor, texts } from 'cdk-sagemaker-serving/step';\n";
const running = (body: string) =>
  `${IMPORT}export default defineStep({ async run(request) { const x = request.inputs.get('x'); ${body} } });`;

describe("users' steps", () => {
  let server: Server;
  beforeAll(async () => {
    const typed = `${IMPORT}import { readFileSync } from 'node:fs';
      import { Sign } from './sign';
      export default defineStep({
        load: ({ directory, parameters }): number => Number(parameters.factor) * Number(readFileSync(directory + '/weight.txt')),
        run({ inputs }, factor) {
          const { shape, data } = inputs.get('x', 'FP32');
          return { y: tensor('FP32', shape, data.map((value: number) => value * factor * Sign.Minus)) };
        },
      });`;
    const models = {
      ...stepModel('typed', typed, X_TO_Y + parameter('factor', '2')),
      'typed/1/sign.ts': 'export enum Sign { Minus = -1 }',
      'typed/1/weight.txt': '5',
      ...stepModel('esm', running('return { y: x };'), X_TO_Y, 'model.mjs'),
      ...stepModel('js', running('return { y: x };'), X_TO_Y, 'model.js'),
      ...stepModel(
        'cjs',
        "const { tensor } = require('cdk-sagemaker-serving/step');\nmodule.exports = { run: () => ({ y: tensor('FP32', [1, 1], [1]) }) };",
        X_TO_Y,
        'model.cjs',
      ),
      ...stepModel(
        'text',
        running(
          "return { y: tensor('BYTES', x.shape, texts(x).map((text) => text + request.id + request.parameters.end)) };",
        ),
        declare('input', 'x', 'STRING') + declare('output', 'y', 'STRING'),
      ),
      ...stepModel(
        'caller',
        running(
          "const [a, b] = await Promise.all(['double', 'typed'].map((name) => request.call(name, { x }))); return { y: tensor('FP32', [1, 2], [a.get('y').data[0], b.get('y').data[0]]) };",
        ),
      ),
      ...stepModel(
        'sharp',
        `import sharp from 'sharp';\n${running("return { y: tensor('FP32', [1, 1], [Number(typeof sharp === 'function')]) };")}`,
      ),
      ...stepModel('miscall', running("await request.call('double', { z: x });")),
      ...stepModel('refuses', running("throw new InputError('x must be positive');")),
      ...stepModel('throws', running("throw new Error('a bug');")),
      ...stepModel('short', running("return { y: tensor('FP32', [1, 2], [1]) };")),
      ...stepModel('wraps', running("return { y: tensor('UINT8', [1, 2], [1, 300]) };")),
      ...stepModel('plain', running('return { y: [1] };')),
      ...stepModel('silent', running('')),
      ...onnxModel('double', 'double'),
    };
    server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'caller' });
  });
  const call = (model: string, body: object = row(1)) => server.invoke(body, forModel(model));

  test.each([
    ['typed', -10],
    ['esm', 1],
    ['js', 1],
    ['cjs', 1],
    ['sharp', 1],
  ])('%s runs', async (model, value) => {
    expect((await call(model)).outputs).toEqual({ y: [value] });
  });

  test('text, the id and parameters reach a step', async () => {
    expect(
      (await call('text', { id: '-', parameters: { end: 1 }, inputs: [input('x', 'BYTES', [2], ['é', ''])] })).outputs,
    ).toEqual({ y: ['é-1', '-1'] });
  });

  test('a step calls other models, which were loaded with it', async () => {
    const ready = server.logs.findIndex(({ event }) => event === 'ready');
    expect(
      server.logs
        .slice(0, ready)
        .flatMap(({ event, model }) => (event === 'loaded' ? model : []))
        .sort(),
    ).toEqual(['caller', 'double', 'typed']);
    expect((await call('caller')).outputs).toEqual({ y: [2, -10] });
  });

  test.each([
    ['refuses', "400 MODEL_REJECTED_INPUT: model 'refuses': x must be positive"],
    ['throws', "500 MODEL_FAILED: model 'throws': a bug"],
    ['miscall', "500 MODEL_FAILED: model 'miscall': model 'double' has no input 'z'"],
    ['short', "tensor 'y' has shape [1, 2], which takes 2 values, got 1"],
    ['wraps', 'UINT8 cannot hold 300, at index 1'],
    ['plain', "'y' is not a tensor; make it with tensor("],
    ['silent', 'run() must return an object of tensors by name, got undefined'],
  ])('the failure of %s is named', async (model, message) => {
    expect((await call(model)).failure).toContain(message);
  });

  test('a file that is no step fails to load', async () => {
    expect(await startFailure(stepModel('m', 'export const a = 1;'))).toContain('model.ts exports no step');
    expect(await startFailure(stepModel('m', 'export default {'))).toMatch(/failed to load: .*model.ts:1/s);
  });
});

describe('the image step', () => {
  const imageStep = (
    name: string,
    dims: string,
    more = '',
    type = 'FP32',
    source = declare('input', 'x', 'STRING', '1'),
  ) => ({
    [`${name}/config.pbtxt`]: `backend: "smserve_image" max_batch_size: 4 ${source} ${declare('output', 'y', type, dims)} ${more}`,
  });
  const picture = (width: number, height: number, pixels: number[], channels: 1 | 3 | 4 = 3) =>
    sharp(Buffer.from(pixels), { raw: { width, height, channels } });
  const NEAREST = parameter('interpolation', 'nearest');

  let server: Server;
  beforeAll(async () => {
    const models = {
      ...imageStep('planar', '3, 1, 2', parameter('mean', '0.5') + parameter('std', '0.5, 0.25, 0.5')),
      ...imageStep('bgr', '2, 2, 3', parameter('channel_order', 'BGR'), 'UINT8'),
      ...imageStep('crop', '1, 2, 2', parameter('resize', 'crop') + NEAREST, 'UINT8'),
      ...imageStep('centre', '1, 2, 2', parameter('shorter_side', '4') + NEAREST, 'UINT8'),
      ...imageStep('bytes', '1, 1, 1', '', 'UINT8', declare('input', 'x', 'UINT8')),
    };
    server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'planar' });
  });
  const decode = async (model: string, image: sharp.Sharp) =>
    (await server.invoke(await image.toBuffer(), { 'content-type': 'image/png', ...forModel(model) })).outputs.y;

  test('normalises each channel, and lays channels out as the dims say', async () => {
    expect(await decode('planar', picture(2, 1, [255, 0, 0, 0, 255, 255]).png())).toEqual([1, -1, -2, 2, -1, 1]);
    expect((await decode('bgr', picture(1, 1, [1, 2, 3]).png())).slice(0, 6)).toEqual([3, 2, 1, 3, 2, 1]);
  });

  test('takes grey, transparent and 16-bit images, and other formats', async () => {
    const grey = () => picture(1, 1, [128], 1);
    for (const image of [
      grey().toColourspace('b-w').png(),
      picture(1, 1, [128, 128, 128, 9], 4).png(),
      grey().toColourspace('rgb16').png(),
      grey().jpeg(),
      grey().webp({ lossless: true }),
      grey().gif(),
      grey().tiff(),
    ]) {
      expect(await decode('bgr', image)).toEqual(new Array(12).fill(128));
    }
  });

  test('turns colour to grey as Pillow does', async () => {
    expect(await decode('crop', picture(2, 2, [255, 0, 0, 0, 255, 0, 0, 0, 255, 9, 9, 9]).png())).toEqual([
      76, 150, 29, 9,
    ]);
  });

  test('crops the centre', async () => {
    expect(await decode('crop', picture(4, 2, [1, 2, 3, 4, 5, 6, 7, 8], 1).png())).toEqual([2, 3, 6, 7]);
    expect(await decode('centre', picture(4, 4, [...new Array(16).keys()], 1).png())).toEqual([5, 6, 9, 10]);
  });

  test('crops where torchvision does, when the margins are unequal', async () => {
    // 7 wide leaves a margin of 2.5, which Python rounds to 2; 9 wide leaves 3.5, which it rounds to 4.
    const ramp = (width: number) =>
      picture(
        width,
        4,
        Array.from({ length: width * 4 }, (_, index) => index % width),
        1,
      ).png();
    expect(await decode('centre', ramp(7))).toEqual([2, 3, 2, 3]);
    expect(await decode('centre', ramp(9))).toEqual([4, 5, 4, 5]);
  });

  test('takes base64 in JSON, and a file as UINT8', async () => {
    const file = await picture(1, 1, [9, 9, 9]).png().toBuffer();
    const encoded = [file.toString('base64'), `data:image/png;base64,${file.toString('base64')}`];
    expect(
      (await server.invoke({ inputs: [input('x', 'BYTES', [2, 1], encoded)] }, forModel('crop'))).outputs.y,
    ).toEqual(new Array(8).fill(9));
    expect(
      (await server.invoke({ inputs: [input('x', 'UINT8', [1, file.length], [...file])] }, forModel('bytes'))).outputs
        .y,
    ).toEqual([9]);
  });

  test.each([
    ['text', Buffer.from('hello')],
    ['a file that is cut short', readFileSync(join(SAMPLES, '0.png')).subarray(0, 100)],
    ['SVG', Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>')],
  ])('responds with 400 to %s', async (_title, body) => {
    expect((await server.invoke(body, { 'content-type': 'image/png' })).failure).toMatch(
      /^400 .*input 'x' takes a JPEG, PNG/,
    );
  });

  test.each([
    [imageStep('m', '3, 8, 8', parameter('means', '0')), "unknown parameter 'means'; did you mean 'mean'?"],
    [
      imageStep('m', '3, 8, 8', parameter('mean', '1, 2')),
      "parameter 'mean' must be one number, or 3 separated by commas, got '1, 2'",
    ],
    [imageStep('m', '3, -1, -1'), "output 'y' has dims [3, -1, -1]; the image step needs fixed"],
  ])('fails to load: %#', async (model, message) => {
    expect(await startFailure(model)).toContain(message);
  });
});

describe('the tokenizer step', () => {
  const vocab = Object.fromEntries(
    ['[UNK]', '[PAD]', '[CLS]', '[SEP]', 'red', 'fox', '##es'].map((token, id) => [token, id]),
  );
  const file = JSON.stringify({
    version: '1.0',
    added_tokens: [],
    normalizer: { type: 'Lowercase' },
    pre_tokenizer: { type: 'Whitespace' },
    post_processor: { type: 'BertProcessing', cls: ['[CLS]', 2], sep: ['[SEP]', 3] },
    model: {
      type: 'WordPiece',
      vocab,
      unk_token: '[UNK]',
      continuing_subword_prefix: '##',
      max_input_chars_per_word: 100,
    },
  });
  const tokenizer = (name: string, outputs: string, content = file) => ({
    [`${name}/config.pbtxt`]: `backend: "smserve_tokenizer" max_batch_size: 4 ${declare('input', 'x', 'STRING', '1')} ${outputs}`,
    [`${name}/1/tokenizer.json`]: content,
  });

  test('pads to the longest text, or pads and cuts to a fixed length', async () => {
    const models = {
      ...tokenizer('open', declare('output', 'input_ids', 'INT64') + declare('output', 'attention_mask', 'INT32')),
      ...tokenizer('fixed', declare('output', 'input_ids', 'INT64', '4')),
    };
    const server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'open' });
    const request = { inputs: [input('x', 'BYTES', [2, 1], ['Red foxes', 'owl'])] };
    expect((await server.invoke(request)).outputs).toEqual({
      input_ids: [2, 4, 5, 6, 3, 2, 0, 3, 1, 1],
      attention_mask: [1, 1, 1, 1, 1, 1, 1, 1, 0, 0],
    });
    expect((await server.invoke(request, forModel('fixed'))).outputs).toEqual({ input_ids: [2, 4, 5, 3, 2, 0, 3, 1] });
  });

  test.each([
    [tokenizer('m', declare('output', 'inputs_ids', 'INT64')), "no output 'inputs_ids'; did you mean 'input_ids'?"],
    [tokenizer('m', declare('output', 'input_ids', 'INT64'), '{}'), 'tokenizer.json is not a tokenizer'],
  ])('fails to load: %#', async (model, message) => {
    expect(await startFailure(model)).toContain(message);
  });
});
