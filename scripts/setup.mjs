// Brings a clone up to date: installs and builds, and with --python also makes the environment of the tests and linters.
// It imports only Node's own modules, since it runs before anything is installed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const PYTHON_ENVIRONMENT = join('.cache', 'python');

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

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
whenChanged('node_modules', 'package-lock.json', () =>
  run('npm', ['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error']),
);
if (process.argv.includes('--python')) {
  const requirements = join('test', 'requirements.txt');
  whenChanged(PYTHON_ENVIRONMENT, requirements, () => {
    rmSync(PYTHON_ENVIRONMENT, { recursive: true, force: true });
    run('python3', ['-m', 'venv', PYTHON_ENVIRONMENT]);
    run(join(PYTHON_ENVIRONMENT, 'bin', 'python'), ['-m', 'pip', 'install', '--quiet', '--requirement', requirements]);
  });
}
run(process.execPath, [join('scripts', 'build.mjs')]);
