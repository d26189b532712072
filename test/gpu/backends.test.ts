// `npm run test:gpu`. These name no environment, so each installs its framework's CUDA build as an endpoint would.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { checkTwoEnsembles, exampleFolder } from '../support/examples';
import { type Files, folder } from '../support/files';
import { made, savedModel } from '../support/frameworks';
import { X_TO_Y } from '../support/models';
import { output } from '../support/processes';
import { row, serve, startFailure } from '../support/server';

const HAS_GPU = spawnSync('nvidia-smi', ['--list-gpus']).status === 0;
const ON_GPU = `${X_TO_Y} instance_group { kind: KIND_GPU gpus: [0] }`;

describe.skipIf(!HAS_GPU)('on an NVIDIA GPU', { timeout: 3600_000 }, () => {
  test.each<[string, () => Files]>([
    ['a SavedModel', () => savedModel('1/model.savedmodel', 'double')],
    ['TorchScript', () => ({ '1/model.pt': made('torch/double.pt') })],
  ])('%s', async (_title, files) => {
    const server = await serve({ 'config.pbtxt': ON_GPU, ...files() });
    expect(server.loaded('model').device).toBe('gpu:0');
    expect((await server.invoke(row(1, 2))).outputs).toEqual({ y: [2, 4] });
  });

  test('a TensorFlow Serving archive', async () => {
    const server = await serve(savedModel('1', 'double'));
    expect(server.loaded('model').device).toContain('gpu:0');
    expect((await server.invoke([1, 2])).json).toEqual({ predictions: [[2, 4]] });
  });

  test("the toolkit's defaults put the model and its input on the GPU", async () => {
    const script = 'def output_fn(prediction, accept): return [prediction.device.type, prediction.tolist()]';
    const server = await serve({ 'model.pt': made('torch/double.pt'), 'code/inference.py': script });
    expect(server.loaded('model').device).toContain('gpu:0');
    expect((await server.invoke([1, 2])).json).toEqual(['cuda', [2, 4]]);
  });

  test('the two ensembles with DALI and TensorRT, and their plan on another TensorRT', async () => {
    const environment = folder();
    await output(['uv', 'venv', environment]);
    const packages = [
      'huggingface_hub',
      'safetensors',
      'tensorflow-cpu',
      `tensorrt-cu13==${DEFAULT_VERSIONS.tensorrt}`,
    ];
    await output(['uv', 'pip', 'install', '--python', environment, ...packages]);
    await output([join(environment, 'bin/python'), join(exampleFolder('two-ensembles'), 'prepare.py'), '--gpu']);

    // Recent GPUs multiply with 10 bits of precision.
    const { program } = await checkTwoEnsembles(1e-2);
    for (const line of ['preprocess: dali', 'resnet: tensorflow', 'minilm: tensorrt'])
      expect(program.stdout).toContain(`${line} on gpu:0`);

    const plan = join(exampleFolder('two-ensembles'), 'models/texts/minilm');
    expect(await startFailure(plan, { SMSERVE_FRAMEWORK_VERSIONS: 'tensorrt=10.13.3.9' })).toContain(
      `built with TensorRT ${DEFAULT_VERSIONS.tensorrt}, and its environment gets 10.13.3.9`,
    );
  });
});
