// Makes the Python environments of the tests and linters. Each stays under .cache until its requirements change.
import { spawnSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from '../support/run.mjs';
import { whenChanged } from './when-changed.mjs';

/**
 * @param {string} name
 * @param {string} file
 * @param {(folder: string, pinOf: (name: string) => string | undefined) => Promise<unknown>} create
 *   Makes the environment, into which uv then installs the requirements.
 * @returns {Promise<void>}
 */
function environment(name, file, create) {
  const [folder, requirements] = [join('.cache', name), join('test', file)];
  return whenChanged(folder, requirements, async () => {
    rmSync(join(ROOT, folder), { recursive: true, force: true });
    const pins = readFileSync(join(ROOT, requirements), 'utf8');
    await create(folder, (pinned) => new RegExp(`^${pinned}==(.*)`, 'm').exec(pins)?.[1]);
    // The servers under test share this cache, so a framework is downloaded only once.
    const flags = ['--quiet', '--system-certs', '--compile-bytecode', '--cache-dir', join('.cache', 'smserve', 'uv')];
    const uv = join(ROOT, '.cache', 'python', 'bin', 'uv');
    await run(uv, ['pip', 'install', ...flags, '--python', folder, '--requirement', requirements]);
  });
}

/**
 * @param {string} folder
 * @returns {Promise<unknown>}
 */
function createEmpty(folder) {
  return run('python3', ['-m', 'venv', '--without-pip', folder]);
}

/**
 * The linters, the clients and ONNX. It also has the uv that fills the other environments, so it comes first.
 * @returns {Promise<void>}
 */
export function installBase() {
  return environment('python', 'requirements.txt', async (folder, pinOf) => {
    await run('python3', ['-m', 'venv', folder]);
    await run(join(ROOT, folder, 'bin', 'python'), ['-m', 'pip', 'install', '--quiet', `uv==${pinOf('uv')}`]);
  });
}

/**
 * @param {'aws' | 'forests' | 'tensorflow'} name
 * @returns {Promise<void>}
 */
export function installFromPyPI(name) {
  return environment(name, `requirements-${name}.txt`, createEmpty);
}

/** @returns {Promise<void>} */
export function installTorch() {
  return environment('torch', 'requirements-torch.txt', (folder, pinOf) => {
    // PyPI's torch for Linux is a CUDA build of several GB, and conda-forge's is for the CPU.
    if (process.platform !== 'linux' || spawnSync('micromamba', ['--version']).status !== 0) return createEmpty(folder);
    const flags = ['--yes', '--quiet', '--prefix', join(ROOT, folder), '--channel', 'conda-forge'];
    return run('micromamba', [
      'create',
      ...flags,
      'python=3.11',
      `pytorch-cpu=${pinOf('torch')}`,
      'torchvision=*=cpu*',
    ]);
  });
}
