// The package as users get it: installed with npm, with no flags, into a project of their own.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { EXAMPLE_MODELS, folder, ROOT, SAMPLES } from '../support/files';
import { output, Program } from '../support/processes';

const { peerDependencies, devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

const APP = `
const app = new App({ outdir: 'cdk.out' });
new EnsembleEndpoint(new Stack(app, 'Mine'), 'Digits', { model: ModelSource.fromAsset('model'), instanceType: InstanceType.of('ml.g5.xlarge') });
app.synth();
`;
const IMPORTS =
  "import { App, Stack } from 'aws-cdk-lib';\nimport { EnsembleEndpoint, InstanceType, ModelSource } from 'cdk-sagemaker-serving';";
const TYPED = `${IMPORTS}${APP}
import { tensor } from 'cdk-sagemaker-serving/step';
export const data: Float32Array = tensor('FP32', [1], [1]).data;
// @ts-expect-error: this fails only if the types are really there
export const source: ModelSource = 'a path';
`;

// `npm test` passes its own configuration down, and a user's shell would have none of it.
const env = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^npm_(?!config_(registry|cache|cafile|userconfig))/.test(name))
    .map((name) => [name, undefined]),
);

async function packed() {
  const destination = folder();
  const cwd = await workingTreeCopy();
  cpSync(join(ROOT, 'dist'), join(cwd, 'dist'), { recursive: true });
  const listing = await output(['npm', 'pack', '--ignore-scripts', '--pack-destination', destination], { cwd, env });
  return join(destination, listing.trim().split('\n').at(-1));
}

async function gitUrl() {
  const cwd = await workingTreeCopy();
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
    [...identity, 'commit', '-qm', 'copy'],
  ])
    await output(['git', ...args], { cwd });
  return `git+file://${cwd}`;
}

async function workingTreeCopy() {
  const copy = folder();
  const paths = (await output(['git', 'ls-files', '--cached', '--others', '--exclude-standard'], { cwd: ROOT })).split(
    '\n',
  );
  for (const path of paths) if (existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(copy, path));
  return copy;
}

describe.each([
  ['npm pack, with the oldest CDK that we support', packed, peerDependencies['aws-cdk-lib'].slice(1)],
  ['a git URL', gitUrl, devDependencies['aws-cdk-lib']],
])('installed from %s', (_title, source, cdkVersion) => {
  let cwd: string;
  beforeAll(async () => {
    cwd = folder({
      'package.json': '{ "private": true }',
      'app.mjs': IMPORTS + APP,
      'app.cjs': `${IMPORTS.replace(/import (.*) from (.*);/g, 'const $1 = require($2);')}${APP}console.log(Object.keys(require.cache).join('\\n'));`,
      'typed.mts': TYPED,
      'typed.cts': TYPED,
    });
    cpSync(join(EXAMPLE_MODELS, 'pipeline'), join(cwd, 'model'), { recursive: true });
    await output(['npm', 'install', await source(), `aws-cdk-lib@${cdkVersion}`], { cwd, env });
  }, 600_000);

  test('it brings no native package, and the constructs load none, nor the server', async () => {
    expect(
      ['onnxruntime-node', 'sharp', 'tokenizers'].filter((name) => existsSync(join(cwd, 'node_modules', name))),
    ).toEqual([]);
    const loaded = (await output([process.execPath, 'app.cjs'], { cwd }))
      .split('\n')
      .map((path) => path.slice(cwd.length));
    expect(loaded).toContain('/node_modules/cdk-sagemaker-serving/dist/lib/index.js');
    expect(loaded.filter((path) => /fastify|pino|\.node$|dist\/(smserve|runtime)\//.test(path))).toEqual([]);
  });

  test('its types hold for both module systems', async () => {
    const types = ['--typeRoots', join(ROOT, 'node_modules/@types'), '--types', 'node'];
    expect(
      await output(
        [
          join(ROOT, 'node_modules/.bin/tsc'),
          '--noEmit',
          '--strict',
          '--module',
          'nodenext',
          ...types,
          'typed.mts',
          'typed.cts',
        ],
        { cwd },
      ),
    ).toBe('');
  });

  test('it synthesises by import, and npx smserve local answers', async () => {
    await output([process.execPath, 'app.mjs'], { cwd });
    const local = new Program(['npx', '--no', '--', 'smserve', 'local', '--port', '0'], { cwd, env, ownGroup: true });
    const [, url] = await local.waitFor(/^Listening on (\S+)/m);
    const answer = await output(
      ['npx', '--no', '--', 'smserve', 'invoke', 'Digits', join(SAMPLES, '8.png'), '--endpoint-url', url],
      { cwd, env },
    );
    expect(JSON.parse(answer).outputs[0]).toMatchObject({ name: 'digit', data: [8] });
  });
});
