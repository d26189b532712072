// What goes into the image's build context. test/e2e/image.test.ts builds one.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { CfnParameter } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { expect, test } from 'vitest';
import { Backend, ModelSource, MultiModelEndpoint, Runtime, SingleModelEndpoint } from '../../dist/lib';
import { assertComplete } from '../../runtime/image/onnx-provider';
import { emulate } from '../support/emulator';
import { type Files, folder } from '../support/files';
import { savedModel } from '../support/frameworks';
import { onnxModel, pipeline, planBuiltWith } from '../support/models';
import { output, run, smserve } from '../support/processes';
import { answering } from '../support/python-index';
import { asset, assetsOf, CPU, containerOf, GPU, newStack } from '../support/stacks';

const SAVED = {
  ...savedModel('1', 'double'),
  'code/lib/requirements.txt': 'librosa\n',
  'code/inference.py': 'handler = 1',
};

function single(files: Files, options = {}, props = {}) {
  const stack = newStack();
  new SingleModelEndpoint(stack, 'E', {
    model: asset(files),
    instanceType: CPU,
    runtime: Runtime.bundled(options),
    ...props,
  });
  return stack;
}

function fromBucket(options = {}) {
  const stack = newStack();
  new MultiModelEndpoint(stack, 'E', {
    bucket: new Bucket(stack, 'B'),
    instanceType: CPU,
    runtime: Runtime.bundled(options),
  });
  return stack;
}

/** The image's npm packages, followed by what each Python environment is made from. */
function contentOf(stack) {
  const { context, read } = assetsOf(stack);
  const ids = existsSync(join(context, 'setup/recipes')) ? readdirSync(join(context, 'setup/recipes')) : [];
  const recipes = ids.map(
    (id) => `${read(`setup/recipes/${id}/packages.txt`)}${read(`setup/recipes/${id}/requirements.txt`)}`,
  );
  return [
    Object.keys(JSON.parse(read('server/package.json')).dependencies).join(' '),
    ...recipes.map((text) => text.trim().replaceAll('\n', ' ')).sort(),
  ];
}

test('the image holds only what the models need', () => {
  expect(contentOf(single(onnxModel('m', 'double')))).toEqual(['onnxruntime-node']);
  expect(contentOf(single(pipeline()))).toEqual(['onnxruntime-node', 'numpy']);
  expect(contentOf(single(SAVED))).toEqual(['', 'numpy requests tensorflow librosa']);
});

test('archives with the same needs share an environment', () => {
  const stack = newStack();
  const models = {
    'a.tar.gz': SAVED,
    'b.tar.gz': { ...SAVED, ...savedModel('1', 'triple') },
    'c.tar.gz': answering('1', 'import torch'),
  };
  new MultiModelEndpoint(stack, 'E', {
    models: Object.fromEntries(Object.entries(models).map(([name, files]) => [name, asset(files)])),
    instanceType: CPU,
  });
  expect(contentOf(stack)).toEqual(['', 'numpy requests tensorflow librosa', 'numpy torch']);
});

test('for a bucket it holds the light backends, or those that are named', () => {
  expect(contentOf(fromBucket())).toEqual(['jiti onnxruntime-node sharp tokenizers', 'numpy']);
  expect(contentOf(fromBucket({ backends: [Backend.TENSORFLOW, Backend.DALI] }))).toEqual([
    '',
    'dali numpy',
    'numpy requests tensorflow',
  ]);
});

test('new weights, code or comments keep the image, and a new requirement does not', () => {
  const imageOf = (changes: Files) => containerOf(single({ ...SAVED, ...changes })).Image;
  const same = {
    ...savedModel('1', 'triple'),
    'code/inference.py': 'handler = 2',
    'code/lib/requirements.txt': '# audio\r\nlibrosa',
  };
  expect(imageOf(same)).toEqual(imageOf({}));
  expect(imageOf({ 'code/lib/requirements.txt': 'librosa==0.11.0' })).not.toEqual(imageOf({}));
});

test("the archive's own wheel goes into it, also from a packed archive whose copy is gone", async () => {
  const archive = join(folder(), 'model.tar.gz');
  await output(
    smserve(
      'pack',
      folder({ ...SAVED, 'requirements.txt': './a-1-py3-none-any.whl', 'a-1-py3-none-any.whl': 'wheel' }),
      '-o',
      archive,
    ),
  );
  const { context, read } = assetsOf(single({}, {}, { model: ModelSource.fromAsset(archive) }));
  const [id] = readdirSync(join(context, 'setup/recipes'));
  expect(read(`setup/recipes/${id}/local/0/a-1-py3-none-any.whl`)).toBe('wheel');
});

test('smserve image writes the same context as synthesis', async () => {
  const options = {
    aptPackages: ['ffmpeg'],
    requirements: ['soxr; os_name == "posix"'],
    pythonVersion: '3.12',
    cudaVersion: '12.4.1',
    frameworkVersions: { tensorflow: '2.19.0' },
    pythonIndexUrl: 'https://example.com/simple',
    nodeImage: 'public.ecr.aws/docker/library/node:24-bookworm-slim',
    baseImage: 'mirror.example.com:5000/ubuntu:24.04',
  };
  const { context, read, image } = assetsOf(single(SAVED, options, { instanceType: GPU }));
  expect(read('Dockerfile')).toContain(
    `ARG NODE_IMAGE=${options.nodeImage}\nARG BASE_IMAGE=${options.baseImage}\nARG GPUS=all\n`,
  );
  expect(read('apt-packages.txt')).toContain('ffmpeg\n');
  expect(image.dockerBuildSecrets).toEqual({ 'python-index': 'env=SMSERVE_PYTHON_INDEX_CREDENTIALS' });

  const written = join(folder(), 'context');
  const flags =
    '--apt ffmpeg --python-version 3.12 --cuda-version 12.4.1 --framework tensorflow=2.19.0 --python-index-url https://example.com/simple ' +
    `--node-image ${options.nodeImage} --base-image ${options.baseImage}`;
  await output(smserve('image', '-o', written));
  await output(
    smserve('image', folder(SAVED), '-o', written, ...flags.split(' '), '--requirement', options.requirements[0]),
  );
  expect(await run(['diff', '-r', context, written])).toMatchObject({ code: 0, stdout: '' });
});

test("every way to build it asks for Docker's media types, and for no attestation", async () => {
  const outputsOf = (options = {}) => assetsOf(single(SAVED, options)).image.dockerOutputs;
  for (const options of [{}, { buildOutputs: ['type=docker'] }])
    expect(outputsOf(options)).toEqual(['type=docker,oci-mediatypes=false']);
  expect(outputsOf({ buildOutputs: [] })).toEqual([]);
  expect(await output(smserve('image', '-o', "it's mine"), { cwd: folder() })).toContain(
    `--provenance=false --output type=docker,oci-mediatypes=false --tag NAME 'it'\\''s mine'`,
  );
});

test("it has ONNX Runtime's CUDA provider only where a model would use it", () => {
  const providerFor = (files: Files, instanceType = GPU) =>
    JSON.parse(assetsOf(single(files, {}, { instanceType })).read('setup/image.json')).onnxProvider;
  expect(providerFor(onnxModel('m', 'double'))).toBe('1.31.1');
  expect(providerFor(onnxModel('m', 'double'), CPU)).toBeUndefined();
  expect(providerFor(onnxModel('m', 'double', 'instance_group { kind: KIND_CPU }'))).toBeUndefined();
  expect(providerFor(SAVED)).toBeUndefined();
});

test("a plan's environment gets the TensorRT that built it", () => {
  const stack = single({ 'm/1/model.plan': planBuiltWith('10.3.0.26') }, {}, { instanceType: GPU });
  expect(contentOf(stack)).toEqual(['', 'cuda-bindings numpy tensorrt==10.3.0']);
});

test('smserve image leaves a folder of other files alone', async () => {
  const mine = folder({ Dockerfile: 'mine' });
  expect((await run(smserve('image', '-o', mine))).stderr).toContain('holds something other than a build context');
  expect(readdirSync(mine)).toEqual(['Dockerfile']);
});

test("smserve local installs the runtime's requirements too", async () => {
  const stack = single(answering('six.__version__', 'import six'), { requirements: ['six==1.15.0'] });
  const local = await emulate(stack.node.root.synth().directory);
  expect((await local.send('E', {})).Body.transformToString()).toContain('1.15.0');
});

test.each([
  [{ aptPackages: ['curl; reboot'] }, "aptPackages has 'curl; reboot'"],
  [{ aptPackages: ['-oDebug'] }, "aptPackages has '-oDebug'"],
  [{ cudaVersion: '13\nRUN x' }, 'it must be a version from 12 on with three parts'],
  [{ cudaVersion: '12.7.0' }, 'which NVIDIA has not released; use one such as 12.6.3'],
  [{ cudaVersion: '14.0.0' }, 'run CUDA 13 at most'],
  [{ baseImage: 'debian\nRUN reboot' }, 'baseImage is'],
  [{ nodeImage: '$EVIL' }, "nodeImage is '$EVIL'; give an image"],
  [{ frameworkVersions: { tensorrt: '8.5.3.1' } }, 'use Runtime.triton for an older plan'],
  [{ pythonVersion: '3.6' }, 'it must be a version from 3.7 on'],
  [
    { compatibleWith: 'sagemaker-xgboost:1.6-1' },
    "compatibleWith is 'sagemaker-xgboost:1.6-1'; it must be one of AWS's images",
  ],
  [{ resolveAsOf: 'March' }, 'it must be a day such as 2023-03-01'],
  [{ pythonVersion: 3.1 }, "pythonVersion is '3.1'"],
  [{ requirements: ['requirements.txt'] }, 'it must be requirements such as librosa==0.11.0'],
  [{ frameworkVersions: { pytorch: '2.5' } }, 'for any of tensorflow, torch, tensorrt, dali'],
  [{ backends: ['tensorflw'] }, "did you mean 'tensorflow'"],
  [
    { pythonIndexUrl: 'https://me:pw@example.com' },
    "is 'https://...@example.com'; it must be an http or https address with no password",
  ],
  [{ pythonIndexUrl: new CfnParameter(newStack(), 'P').valueAsString }, 'must be known at synthesis'],
])('%j is refused', (options, message) => {
  expect(() => single(SAVED, options)).toThrow(message);
});

test('a setting of the image cannot be a variable of the endpoint', () => {
  expect(() => single(SAVED, {}, { environment: { SMSERVE_PYTHON_VERSION: '3.12' } })).toThrow(
    'use runtime: Runtime.bundled({ pythonVersion })',
  );
});

test.runIf(process.platform === 'linux')(
  "the CUDA image's build names each library that the provider lacks",
  async () => {
    const [cwd, elsewhere] = [folder({ 'empty.c': '', 'nvidia/cu13/lib/': '' }), folder()];
    const link = (file: string, ...needs: string[]) => {
      const flags = ['-Wl,--no-as-needed', `-L${elsewhere}`, ...needs.map((name) => `-l:${name}`)];
      return output(['cc', '-shared', 'empty.c', '-o', file, ...flags], { cwd });
    };
    for (const name of ['libcuda.so.1', 'libcublas.so.13']) await link(join(elsewhere, name));
    await link('libonnxruntime_providers_cuda.so', 'libcuda.so.1', 'libcublas.so.13');
    for (const name of ['libcufft.so.12', 'libnvrtc.so.13']) await link(`nvidia/cu13/lib/${name}`);
    await expect(assertComplete(cwd)).rejects.toThrow('needs libcublas.so.13, libcudnn.so.9, which the image lacks');
    for (const name of ['libcublas.so.13', 'libcudnn.so.9']) await link(`nvidia/cu13/lib/${name}`);
    await expect(assertComplete(cwd)).resolves.toBeUndefined();
  },
);
