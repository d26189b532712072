// What DALI and TensorRT do with no GPU. The rest is in test/gpu.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT, SAMPLES } from '../support/files';
import { directly, made, PHOTO, WITH_TENSORFLOW } from '../support/frameworks';
import { declare, ONE_WORKER, planBuiltWith, X_TO_Y } from '../support/models';
import { output } from '../support/processes';
import { input, row, serve, startFailure } from '../support/server';

const NO_GPU = { ...WITH_TENSORFLOW, CUDA_VISIBLE_DEVICES: '' };

describe.skipIf(process.platform !== 'linux')('DALI on the CPU', () => {
  const config = (batching = '') =>
    `backend: "dali" max_batch_size: 3 ${ONE_WORKER} ${batching} ${declare('input', 'file', 'UINT8', '-1', 'allow_ragged_batch: true')}` +
    declare('output', 'DALI_OUTPUT_0', 'UINT8', '4, 4, 3') +
    declare('output', 'size', 'INT64', '3');
  const file = (bytes: Buffer) => ({ inputs: [input('file', 'UINT8', [1, bytes.length], [...bytes])] });
  const [photo, digit] = [PHOTO, join(SAMPLES, '7.png')].map((path) => readFileSync(path));
  const source = (device: string) => `
from nvidia.dali import fn, pipeline_def
from nvidia.dali.plugin.triton import autoserialize
@autoserialize
@pipeline_def(batch_size=3, num_threads=1, device_id=0)
def shrink():
    images = fn.decoders.image(fn.external_source(name="file"), device="${device}")
    return fn.resize(images, size=[4, 4]), images.shape()
`;

  test('files of different sizes share a batch and get what DALI gives directly, and a bad one fails alone', async () => {
    const files = {
      'config.pbtxt': config('dynamic_batching { max_queue_delay_microseconds: 60000000 }'),
      '1/model.dali': made('tensorflow/shrink_from_gpu.dali'),
    };
    const server = await serve(files, NO_GPU);
    const expected = await directly(
      WITH_TENSORFLOW,
      `import sys, numpy as np
from nvidia.dali import Pipeline
pipeline = Pipeline.deserialize(filename=sys.argv[1], prefetch_queue_depth=1)
pipeline.feed_input("file", [np.fromfile(sys.argv[2], np.uint8)])
print(np.array(pipeline.run()[0][0]).ravel().tolist())`,
      join(ROOT, '.cache/models/tensorflow/shrink.dali'),
      PHOTO,
    );
    const send = (...bodies: Buffer[]) => Promise.all(bodies.map((bytes) => server.invoke(file(bytes))));
    const [first, second] = await send(photo, digit, digit);
    expect(first.outputs).toEqual({ DALI_OUTPUT_0: expected, size: [300, 451, 3] });
    expect(second.outputs.size).toEqual([64, 64, 3]);
    expect((await send(digit, Buffer.from('not an image'), photo)).map(({ status }) => status)).toEqual([
      200, 400, 200,
    ]);
  });

  test("a pipeline that DALI 1.53 saved runs, though its operators' names have changed", async () => {
    const files = {
      'config.pbtxt': `backend: "dali" ${X_TO_Y.replace('"y"', '"DALI_OUTPUT_0"')} ${ONE_WORKER}`,
      '1/model.dali': readFileSync(join(ROOT, 'test/frameworks/dali-1.53/model.dali')),
    };
    const server = await serve(files, NO_GPU);
    expect((await server.invoke(row(2, 4, 6))).outputs).toEqual({ DALI_OUTPUT_0: [3, 4] });
  });

  test('a pipeline may be Python source', async () => {
    const server = await serve({ 'config.pbtxt': config(), '1/dali.py': source('cpu') }, NO_GPU);
    expect((await server.invoke(file(digit))).outputs.size).toEqual([64, 64, 3]);
  });

  test('an operator that needs a GPU is named', async () => {
    expect(await startFailure({ 'config.pbtxt': config(), '1/dali.py': source('mixed') }, NO_GPU)).toMatch(
      /^CONFIG_UNSUPPORTED: .*device='mixed' or 'gpu', and this model has no GPU/,
    );
  });
});

describe('TensorRT', () => {
  test('with no GPU, a plan is refused before anything is installed, also under smserve local', async () => {
    const failure = await startFailure(
      { 'm/1/model.plan': planBuiltWith('10.3.0.26') },
      { CUDA_VISIBLE_DEVICES: '', SMSERVE_GPU_FALLBACK: 'true' },
    );
    expect(failure).toMatch(/^CONFIG_UNSUPPORTED: .*the tensorrt backend runs only on a GPU/);
  });

  // Only the wording: these headers are written here, not by TensorRT.
  test.each([
    [
      'b"ftrt" + bytes(20) + bytes([10, 3, 0, 26])',
      "built with TensorRT 10.3.0.26, and this is 11.4.0.106. A plan loads only on the version that built it: build it again, or set frameworkVersions: { tensorrt: '10.3.0.26' }",
    ],
    ['b"ftrt" + bytes(20) + bytes([11, 4, 0, 106])', 'build it on the kind of GPU that will run it'],
    ['b"ptrt"', 'built with TensorRT 8.5 or earlier, and this is 11.4.0.106'],
    ['b"onnx"', 'not a TensorRT plan'],
  ])('the refusal of %s', async (plan, message) => {
    const code = `from smserve_worker.engines.tensorrt_version import *; print(explain_refusal(${plan}, "11.4.0.106", []))`;
    expect(await output(['python3', '-B', '-c', code], { cwd: join(ROOT, 'runtime/python') })).toContain(message);
  });
});
