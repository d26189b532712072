// `npm run test:cuda-image`. It builds the CUDA image from a synthesised asset, and starts it with NVIDIA's real driver
// library and no GPU. That proves that every library is there and links, and nothing about what a kernel computes.
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { MultiModelEndpoint, Runtime } from '../../dist/lib';
import { INSTANCE_TYPES } from '../../toolchain/preflight/instance-table';
import { mistakes } from '../support/checks';
import { type Files, folder, ROOT, under } from '../support/files';
import { made, savedModel } from '../support/frameworks';
import { onnxModel, X_TO_Y } from '../support/models';
import { BASE_FILE, BASE_IMAGE, type Container, Podman } from '../support/podman';
import { output } from '../support/processes';
import { row } from '../support/server';
import { asset, assetsOf, GPU, newStack } from '../support/stacks';

const TAG = 'localhost/cuda';
const TOOLS = join(ROOT, '.cache/cuda-tools');
const DRIVER = { '/usr/lib/x86_64-linux-gnu/libcuda.so.1': join(TOOLS, 'cuda-compat/libcuda.so.1') };

interface Framework {
  files: Files;
  /** The sonames that it opens as it runs. */
  opens: string;
  /** The file with its own kernels. TensorFlow 2.13's is too old for cuobjdump, so the record of its build is read. */
  kernels: string;
}

const tensorflow = (requirements: string) => ({
  'm/config.pbtxt': X_TO_Y,
  'm/requirements.txt': requirements,
  ...savedModel('m/1/model.savedmodel', 'double'),
});

/** TensorRT is not among them, because its libraries come only from NVIDIA's own index. */
const FRAMEWORKS: Record<string, Framework> = {
  onnx: {
    files: onnxModel('m', 'double'),
    opens: 'cublas.so.13 cublasLt.so.13 cudart.so.13 cudnn.so.9 cudnn_cnn.so.9 cufft.so.12 curand.so.10 nvrtc.so.13',
    kernels: 'libonnxruntime_providers_cuda.so',
  },
  torch: {
    files: { 'm/config.pbtxt': X_TO_Y, 'm/1/model.pt': made('torch/double.pt') },
    opens: 'cublas.so.13 cudart.so.13 cudnn.so.9 cusolver.so.12 cusparse.so.12 nvrtc.so.13',
    kernels: 'torch/lib/libtorch_cuda.so',
  },
  tensorflow: {
    files: tensorflow(''),
    opens: 'cublas.so.12 cublasLt.so.12 cudart.so.12 cudnn.so.9 cufft.so.11 cusolver.so.11 cusparse.so.12',
    kernels: 'tensorflow/libtensorflow_cc.so.2',
  },
  'tensorflow-2.13': {
    files: tensorflow('tensorflow==2.13.1'),
    opens:
      'cublas.so.11 cublasLt.so.11 cudart.so.11.0 cudnn.so.8 cufft.so.10 curand.so.10 cusolver.so.11 cusparse.so.11',
    kernels: 'tensorflow/python/platform/build_info.py',
  },
  dali: {
    files: {
      'm/config.pbtxt': `backend: "dali" ${X_TO_Y.replace('"y"', '"DALI_OUTPUT_0"')}`,
      'm/1/model.dali': readFileSync(join(ROOT, 'test/frameworks/dali-1.53/model.dali')),
    },
    opens: 'cufft.so.12 nppc.so.13 nppicc.so.13 nppig.so.13',
    kernels: 'nvidia/dali/libdali_operators.so',
  },
};

/** Podman needs four times an image's size to store it, so these are built and removed in turn. */
const IMAGES = [['onnx', 'torch', 'dali'], ['tensorflow'], ['tensorflow-2.13']];

/** One type for each kind of GPU that the bundled runtime takes. */
const GPUS = [
  ...new Map([...INSTANCE_TYPES].map(([name, facts]) => [facts.gpuName, { ...facts, name }])).values(),
].filter(({ computeCapability }) => computeCapability >= 7.5);

const models = folder(Object.assign({}, ...Object.entries(FRAMEWORKS).map(([name, { files }]) => under(name, files))));
let podman: Podman;
let onCpu: Container;

beforeAll(async () => {
  if (!existsSync(BASE_FILE)) await output([join(ROOT, '.ci/make-stand-in-base'), BASE_FILE]);
  if (!existsSync(join(TOOLS, 'bin/cuobjdump'))) {
    const packages = ['cuda-compat=13.2', 'cuda-cuobjdump=13.2', 'cuda-nvdisasm=13.2'];
    await output([
      'micromamba',
      'create',
      '--yes',
      '--quiet',
      '--prefix',
      TOOLS,
      '--channel',
      'conda-forge',
      ...packages,
    ]);
  }
  podman = await Podman.withBase();
}, 1800_000);

describe.each(IMAGES.map((names) => [names]))('the image for %j', (names) => {
  beforeAll(async () => {
    const stack = newStack();
    new MultiModelEndpoint(stack, 'E', {
      models: Object.fromEntries(names.map((name) => [`${name}.tar.gz`, asset(FRAMEWORKS[name].files)])),
      instanceType: GPU,
      runtime: Runtime.bundled({ nodeImage: BASE_IMAGE }),
    });
    const { code, stdout, stderr } = await podman.build(TAG, assetsOf(stack));
    if (code !== 0) throw new Error(`the build failed:\n${stdout}\n${stderr}`);
    const mounts = { ...DRIVER, '/opt/ml/models': models, '/mnt': __dirname };
    onCpu = await (await podman.start(TAG, mounts, { SAGEMAKER_MULTI_MODEL: 'true' })).untilReady();
  }, 3600_000);

  afterAll(async () => {
    await onCpu?.stop();
    await podman.tool('buildah', 'rm', '--all');
    await podman.tool('podman', 'rmi', '--force', TAG);
  });

  test("asks NVIDIA's container runtime for the driver, and says so where it gets none", async () => {
    expect((await podman.inspect(TAG)).Config.Env).toEqual(
      expect.arrayContaining(['NVIDIA_VISIBLE_DEVICES=all', 'NVIDIA_DRIVER_CAPABILITIES=compute,utility']),
    );
    expect(onCpu.stdout).toContain('this is the CUDA image, and it finds no device');
  });

  test('stores each large file once', async () => {
    const listing = await onCpu.exec('find', '/opt/smserve', '-type', 'f', '-size', '+20M', '-printf', '%i %s %f\n');
    const stored = [...new Set(listing.split('\n'))].map((line) => line.replace(/^\d+ /, ''));
    expect(stored.filter((file, index) => stored.indexOf(file) < index)).toEqual([]);
    expect(listing).toContain('libcublasLt');
    console.log(`${names} take ${Number.parseInt(await onCpu.exec('du', '-sm', '/opt/smserve'), 10)} MB`);
  });

  describe.each(names)('%s', testFramework);
});

function testFramework(name: string) {
  const { files, opens, kernels } = FRAMEWORKS[name];
  let [packages, libraryPath] = ['', ''];

  beforeAll(async () => {
    expect((await onCpu.post('/models', { model_name: name, url: `/opt/ml/models/${name}` })).text).toBe('');
    const [pid] = onCpu.lines.map((line) => JSON.parse(line)).findLast(({ event }) => event === 'loaded').pids;
    libraryPath = /LD_LIBRARY_PATH=[^\0]*/.exec(await onCpu.exec('cat', `/proc/${pid}/environ`))[0];
    packages = /=(.*?)\/nvidia\//.exec(libraryPath)[1];
  });

  test('answers on the CPU, with nothing installed at start', async () => {
    const { outputs } = await onCpu.post(`/models/${name}/invoke`, row(2, 4));
    expect(Object.values(outputs)).toEqual([name === 'dali' ? [3] : [4, 8]]);
    expect(onCpu.stdout).not.toContain('installing');
  });

  test("loads every CUDA library with its worker's variables, and none of another's", async () => {
    const printed = await onCpu.exec('env', libraryPath, 'python3', '/mnt/open_libraries.py', packages);
    expect(JSON.parse(printed)).toEqual({
      opened: expect.arrayContaining(opens.split(' ').map((soname) => `lib${soname}`)),
      failed: {},
      foreign: [],
      cudnn: opens.includes('cudnn') ? expect.any(Number) : null,
    });
  });

  test('ends its start with a short "no device", where a GPU is listed and the driver finds none', async () => {
    const listing = join(folder({ 'nvidia-smi': '#!/bin/sh\necho "GPU 0: Listed (UUID: GPU-1)"\n' }), 'nvidia-smi');
    chmodSync(listing, 0o755);
    const container = await podman.start(TAG, {
      ...DRIVER,
      '/usr/bin/nvidia-smi': listing,
      '/opt/ml/model': join(models, name),
    });
    expect(
      await Promise.race([
        container.exit,
        container.untilReady().then(
          () => 'ready',
          () => container.exit,
        ),
      ]),
    ).toBe(1);
    const { msg } = JSON.parse(container.lines.at(-1));
    expect(msg).toMatch(/cannot use the GPU.*no CUDA-capable device is detected/);
    expect(msg.length).toBeLessThan(250);
  });

  test('has code for exactly the GPUs on which synthesis has no objection to it', async () => {
    const file = `/proc/${onCpu.pid}/root${packages}/${kernels}`;
    const list = async (flag: string, inRecord: RegExp) => {
      const found = file.endsWith('.py')
        ? readFileSync(file, 'utf8').match(inRecord)
        : (await output([join(TOOLS, 'bin/cuobjdump'), flag, file])).match(/(?<=sm_)\d+a?/g);
      return [...new Set(found)];
    };
    const [compiled, portable] = await Promise.all([
      list('--list-elf', /(?<=sm_|compute_)\d+/g),
      list('--list-ptx', /(?<=compute_)\d+/g),
    ]);
    console.log(`${name}: code for ${compiled}, and PTX for ${portable.join() || 'none'}`);

    // Code runs on later GPUs of its own generation, unless it is marked for one alone. The driver compiles PTX for any.
    const runsOn = (gpu: number, code: string) =>
      code.endsWith('a') ? Number.parseInt(code, 10) === gpu : Number(code) <= gpu;
    const needed = (gpu: number) => {
      if (
        compiled.some(
          (code) => runsOn(gpu, code) && Math.floor(Number.parseInt(code, 10) / 10) === Math.floor(gpu / 10),
        )
      )
        return 'nothing';
      // With PTX it may still be refused, for the CUDA libraries under it.
      return portable.some((code) => runsOn(gpu, code)) ? expect.stringMatching(/warning|error/) : 'error';
    };
    const said = (instance) =>
      mistakes(files, { gpu: { cudaVersion: DEFAULT_VERSIONS.cuda, instance } })
        .find((line) => line.includes('GPU_UNSUPPORTED'))
        ?.split(' ')[0] ?? 'nothing';
    expect(GPUS.map((gpu) => [gpu.gpuName, said(gpu)])).toEqual(
      GPUS.map((gpu) => [gpu.gpuName, needed(Math.round(gpu.computeCapability * 10))]),
    );
  });
}
