// Builds dist/: the constructs as modules with types, dist/smserve, which is both the command and the image's content,
// and dist/deploy-function, which is the Lambda function's code.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const BUNDLE = join('dist', 'smserve');

/**
 * The licences of the packages that went into the bundle, which must travel with it.
 * @param {string[]} inputs
 * @returns {string}
 */
function thirdPartyNotices(inputs) {
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} (${license})`,
      ...files.sort().map((file) => readFileSync(join(folder, file), 'utf8').trim()),
    ].join('\n\n');
  });
  return `${notices.join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}

/**
 * @param {string} outdir
 * @param {Record<string, string>} entryPoints
 * @param {import('esbuild').BuildOptions} [options]
 * @returns {void}
 */
function bundle(outdir, entryPoints, options = {}) {
  const { metafile } = buildSync({
    entryPoints,
    outdir,
    bundle: true,
    platform: 'node',
    target: 'node20',
    ...options,
    metafile: true,
    logLevel: 'warning',
  });
  writeFileSync(join(outdir, 'THIRD-PARTY-NOTICES.txt'), thirdPartyNotices(Object.keys(metafile.inputs)));
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
// In a clone, the first `npx smserve` runs this too, in silence and under any server that is running.
if (process.env.npm_command === 'exec' && process.env.npm_lifecycle_event === 'prepare' && existsSync(BUNDLE))
  process.exit(0);
rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, [join('node_modules', 'typescript', 'bin', 'tsc'), '--project', 'tsconfig.build.json'], {
  stdio: 'inherit',
});

bundle(BUNDLE, {
  smserve: 'bin/smserve.ts',
  thread: 'runtime/threads/thread.ts',
  'node-worker': 'runtime/workers/node-worker.ts',
  'setup/install-environments': 'runtime/image/install-environments.ts',
});
// From their ES modules, the SDK's clients bring only the few operations that are used.
bundle(join('dist', 'deploy-function'), { index: 'lambda/index.ts' }, { mainFields: ['module', 'main'] });
chmodSync(join(BUNDLE, 'smserve.js'), 0o755);
for (const name of ['Dockerfile', 'package.json', 'package-lock.json', 'python']) {
  cpSync(join('runtime', name), join(BUNDLE, name), {
    recursive: true,
    filter: (path) => !path.endsWith('__pycache__'),
  });
}
