// Builds dist/ unless it is current: the constructs as modules with types, dist/smserve, which is both the command and
// the image's content, dist/deploy-function, which is the Lambda function's code, and the example apps.
import { chmodSync, cpSync, existsSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'esbuild';
import { bundle } from './build/bundle.mjs';
import { compileConstructs } from './build/constructs.mjs';
import { buildInputs, exampleSources, filesIn, hashOf, isBuildCurrent, recordBuild } from './build/stamp.mjs';
import { vendorDependencies } from './build/vendor.mjs';
import { ASSEMBLY } from './support/jsii.mjs';
import { inParallel, main } from './support/run.mjs';

const SERVER = join('dist', 'smserve');

/** @returns {Promise<void>} */
async function buildConstructs() {
  const folders = await compileConstructs();
  await vendorDependencies(folders.flatMap(filesIn).filter((file) => file.endsWith('.js')));
}

/** @returns {Promise<void>} */
async function buildServer() {
  await bundle(SERVER, {
    entryPoints: {
      smserve: 'bin/smserve.ts',
      thread: 'runtime/threads/thread.ts',
      'node-worker': 'runtime/workers/node-worker.ts',
      'extra-front': 'runtime/fronts/entry.ts',
      's3-download': 'runtime/repository/s3-download.ts',
      'async-clients': 'cli/shared/async-clients.ts',
      'setup/install-environments': 'runtime/image/install-environments.ts',
    },
    // Every process keeps its bundle's text in memory, at two bytes a character if any one is not ASCII, as in a comment.
    minifyWhitespace: true,
    legalComments: 'none',
    lineLimit: 120,
  });
  chmodSync(join(SERVER, 'smserve.js'), 0o755);
  const copied = ['Dockerfile', 'package.json', 'package-lock.json', 'python'];
  for (const file of copied.flatMap((name) => filesIn(join('runtime', name))))
    cpSync(file, join(SERVER, relative('runtime', file)));
}

/** @returns {Promise<void>} */
function buildDeployFunction() {
  // From their ES modules, the SDK's clients bring only the few operations that are used.
  return bundle(join('dist', 'deploy-function'), {
    entryPoints: { index: 'lambda/index.ts' },
    mainFields: ['module', 'main'],
  });
}

/** @returns {Promise<void>} */
async function buildExamples() {
  const entryPoints = ['bin/app.ts', ...exampleSources()];
  await build({ entryPoints, outdir: 'dist', outbase: '.', format: 'cjs', platform: 'node', target: 'node20' });
}

await main(async () => {
  // In a clone, the first `npx smserve` runs this too, in silence and under any server that is running.
  if (process.env.npm_command === 'exec' && process.env.npm_lifecycle_event === 'prepare' && existsSync(SERVER)) return;
  if (isBuildCurrent()) return;
  const inputHash = hashOf(buildInputs());
  for (const output of ['dist', ASSEMBLY]) rmSync(output, { recursive: true, force: true });
  await inParallel([buildConstructs(), buildServer(), buildDeployFunction(), buildExamples()]);
  recordBuild(inputHash, [ASSEMBLY, ...filesIn('dist')]);
});
