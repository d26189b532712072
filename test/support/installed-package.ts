// The tests of the package as users get it: installed with npm, with no flags, into a project of their own.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { EXAMPLE_MODELS, folder, ROOT, SAMPLES } from './files';
import { output, Program, run } from './processes';
import { WITHOUT_NPM_SETTINGS as env } from './working-tree';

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

const asCommonJs = (imports: string) => imports.replace(/import (.*) from (.*);/g, 'const $1 = require($2);');

/** `source` gives what `npm install` takes, and `cdk` chooses the version of aws-cdk-lib beside it. */
export function testInstalled(source: () => Promise<string>, cdk: 'oldest' | 'newest') {
  const cdkVersion = cdk === 'oldest' ? peerDependencies['aws-cdk-lib'].slice(1) : devDependencies['aws-cdk-lib'];
  let cwd: string;
  beforeAll(async () => {
    cwd = folder({
      'package.json': '{ "private": true }',
      'app.mjs': IMPORTS + APP,
      'app.cjs': `${asCommonJs(IMPORTS)}${APP}console.log(Object.keys(require.cache).join('\\n'));`,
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

  test('it has the jsii assembly, and the licences of the packages that are bundled in it', () => {
    const read = (path: string) => readFileSync(join(cwd, 'node_modules/cdk-sagemaker-serving', path), 'utf8');
    expect(JSON.parse(read('.jsii')).dependencies['aws-cdk-lib']).toBe(peerDependencies['aws-cdk-lib']);
    expect(read('dist/vendor/THIRD-PARTY-NOTICES.txt')).toMatch(/^protobufjs \S+ \(BSD-3-Clause\)\n\n.*Copyright/ms);
  });

  test('both entry points load by require and by import, silently, on a Node that cannot require an ES module', async () => {
    const flags = ['--no-experimental-require-module'].filter((flag) => process.allowedNodeEnvironmentFlags.has(flag));
    const names = "console.log(typeof EnsembleEndpoint, tensor('FP32', [1], [1]).data.length)";
    const imports = `${IMPORTS}\nimport { tensor } from 'cdk-sagemaker-serving/step';`;
    for (const [type, code] of Object.entries({ module: imports, commonjs: asCommonJs(imports) })) {
      const command = [process.execPath, `--input-type=${type}`, '--eval', `${code}${APP}${names}`];
      // The process that packs models takes the flag from the environment too.
      const options = { cwd, env: { NODE_OPTIONS: flags.join(' '), SMSERVE_CACHE_DIR: folder() } };
      expect(await run(command, options)).toEqual({ code: 0, stdout: 'function 1', stderr: '' });
    }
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
}
