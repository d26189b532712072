// The failures of machines other than the one that runs the tests.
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
