// Brings a clone up to date: installs and builds, and with --python also makes the environments of the tests and linters.
// It imports only Node's own modules, since it runs before anything is installed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

/**
 * @param {string} program
 * @param {string[]} args
 * @returns {void}
 */
function run(program, args) {
  const { status, error } = spawnSync(program, args, { stdio: 'inherit' });
  if (status === 0) return;
  console.error(`Setup failed at: ${program} ${args.join(' ')}${error ? ` (${error.message})` : ''}`);
  process.exit(1);
}

/**
 * Runs `install` unless `folder` was last made from the same `lockfile`.
 * @param {string} folder
 * @param {string} lockfile
 * @param {() => void} install
 * @returns {void}
 */
function whenChanged(folder, lockfile, install) {
  const stamp = join(folder, '.installed-from');
  const hash = createHash('sha256').update(readFileSync(lockfile)).digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === hash) return;
  console.log(`Installing from ${lockfile}`);
  install();
  writeFileSync(stamp, hash);
}

/**
 * Makes a Python environment under .cache, where it stays until its requirements change.
 * @param {string} name
 * @param {string} file
 * @param {(folder: string, requirements: string) => void} make
 * @returns {void}
 */
function environment(name, file, make) {
  const [folder, requirements] = [join('.cache', name), join('test', file)];
  whenChanged(folder, requirements, () => {
    rmSync(folder, { recursive: true, force: true });
    make(folder, requirements);
  });
}

/**
 * Its cache is that of the servers under test, so a framework is downloaded once for all.
 * @param {string} folder
 * @param {string} requirements
 * @returns {void}
 */
function installWithUv(folder, requirements) {
  const flags = ['--quiet', '--system-certs', '--compile-bytecode', '--cache-dir', join('.cache', 'smserve', 'uv')];
  run(join('.cache', 'python', 'bin', 'uv'), [
    'pip',
    'install',
    ...flags,
    '--python',
    folder,
    '--requirement',
    requirements,
  ]);
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
whenChanged('node_modules', 'package-lock.json', () =>
  run('npm', ['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error']),
);
if (process.argv.includes('--python')) {
  environment('python', 'requirements.txt', (folder, requirements) => {
    run('python3', ['-m', 'venv', folder]);
    run(join(folder, 'bin', 'python'), ['-m', 'pip', 'install', '--quiet', '--requirement', requirements]);
  });
  for (const name of ['aws', 'tensorflow']) {
    environment(name, `requirements-${name}.txt`, (folder, requirements) => {
      run('python3', ['-m', 'venv', '--without-pip', folder]);
      installWithUv(folder, requirements);
    });
  }
  environment('torch', 'requirements-torch.txt', (folder, requirements) => {
    // PyPI's torch for Linux is a CUDA build of several GB, and conda-forge's is for the CPU.
    if (process.platform === 'linux' && spawnSync('micromamba', ['--version']).status === 0) {
      const version = /^torch==(.*)/m.exec(readFileSync(requirements, 'utf8'))?.[1];
      const packages = ['python=3.11', `pytorch-cpu=${version}`, 'torchvision=*=cpu*'];
      run('micromamba', [
        'create',
        '--yes',
        '--quiet',
        '--prefix',
        resolve(folder),
        '--channel',
        'conda-forge',
        ...packages,
      ]);
    } else run('python3', ['-m', 'venv', '--without-pip', folder]);
    installWithUv(folder, requirements);
  });
}
run(process.execPath, [join('scripts', 'build.mjs')]);
