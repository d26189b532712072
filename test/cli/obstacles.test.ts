// Failures that take another machine or another image, or that are slow to bring about.
import { expect, test } from 'vitest';
import { obstacleBehind } from '../../cli/local/obstacles';
import { ServingError } from '../../core/base/errors';

const definition = {
  isMultiModel: false,
  hasModelData: true,
  hasOtherServer: false,
  environment: {},
  archives: new Map(),
  aptPackages: [],
  gpus: 4,
};
const wheelsFor = (platforms: string) =>
  `hint: Wheels are available for \`a\` (v1) on the following platforms: ${platforms}`;

test.each([
  [wheelsFor('`manylinux_2_28_x86_64`, `win_amd64`'), { platform: 'darwin-arm64' }, 'this machine is darwin-arm64'],
  [wheelsFor('`win32`, `win_amd64`'), { platform: 'darwin-arm64' }, undefined],
  ['spawn ENOEXEC', { platform: 'darwin-arm64' }, 'a build for Linux'],
  ['spawn ENOEXEC', {}, undefined],
  ['its instance_group lists GPU 3, but this machine has 1 GPU', { gpus: 1 }, "more than this machine's 1 GPU"],
  ['its instance_group lists GPU 4, but this machine has 4 GPUs', { gpus: 4 }, undefined],
  ['AssertionError: Torch not compiled with CUDA enabled', {}, 'it needs a GPU'],
  ["the pipeline has an operator with device='mixed' or 'gpu', and this model has no GPU", {}, 'it needs a GPU'],
  ["ModuleNotFoundError: No module named 'gpu_tools'", {}, undefined],
  ['cannot install numpy: cannot read https://index.example/numpy/: it answered 503', {}, 'cannot be downloaded'],
  ['npm error code ECONNREFUSED', {}, 'cannot be downloaded'],
  ['Because there is no version of cowsay==99', {}, undefined],
])('%s on %j', (message, machine, reason) => {
  const found = obstacleBehind(
    new ServingError('INSTALL_FAILED', message),
    { name: 'E', definition, unsetVariables: [] },
    { gpus: 0, platform: 'linux-x64', ...machine },
  );
  expect(found).toEqual(reason && expect.stringContaining(reason));
});

const NO_MODULE = "ModuleNotFoundError: No module named 'cv2'";
const NO_PROGRAM = "FileNotFoundError: [Errno 2] No such file or directory: 'qpdf'";

test.each([
  [NO_MODULE, { awsContainer: 'pytorch' }, "only stands in for AWS's pytorch container"],
  ['ZeroDivisionError: division by zero', { awsContainer: 'pytorch' }, undefined],
  [NO_MODULE, { aptPackages: undefined }, 'its image is built elsewhere'],
  [NO_PROGRAM, { aptPackages: ['qpdf'] }, "one of the image's system packages"],
  [NO_PROGRAM, { aptPackages: ['ffmpeg'] }, undefined],
  ['NoCredentialsError: Unable to locate credentials', {}, 'it calls AWS'],
])('%s with %j', (message, more, reason) => {
  const found = obstacleBehind(
    new ServingError('LOAD_FAILED', message),
    { name: 'E', definition: { ...definition, ...more }, unsetVariables: [] },
    { gpus: 0, platform: 'linux-x64' },
  );
  expect(found).toEqual(reason && expect.stringContaining(reason));
});
