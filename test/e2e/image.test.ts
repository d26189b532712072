// Builds the CPU image from a synthesised asset and runs it with no network, on a stand-in for its base image.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ModelCode, type ModelSource, MultiModelEndpoint, Runtime } from '../../dist/lib';
import { type Files, folder, SAMPLES, under } from '../support/files';
import { onnxModel } from '../support/models';
import { BASE_FILE, BASE_IMAGE, Podman } from '../support/podman';
import { output } from '../support/processes';
import { answering, INDEX_CREDENTIALS, privateIndex, wheel } from '../support/python-index';
import { asset, assetsOf, CPU, containerOf, newStack } from '../support/stacks';

/** It lists its package where TensorFlow's archives often do. test/release/image.test.ts builds TensorFlow itself in. */
const READER = {
  ...answering('PIL.Image.open(io.BytesIO(body)).format', 'import io, PIL.Image'),
  'code/lib/requirements.txt': 'pillow==13.0.0',
};

const PRIVATE = {
  ...answering('inhouse.VALUE, shutil.which("tree"), os.access(__file__, os.W_OK)', 'import inhouse, os, shutil'),
  'code/requirements.txt': 'inhouse',
};
const HALF = onnxModel('half', 'half');
const WEIGHTS = { 'weights.txt': '1' };

describe.skipIf(!existsSync(BASE_FILE))('the CPU image', () => {
  let podman: Podman;
  let indexUrl: string;
  let deployedVariables: Record<string, string>;

  async function build(tag: string, models: Record<string, ModelSource>, code?: ModelCode) {
    const stack = newStack();
    const runtime = Runtime.bundled({ aptPackages: ['tree'], pythonIndexUrl: indexUrl, nodeImage: BASE_IMAGE });
    new MultiModelEndpoint(stack, 'E', { models, code, instanceType: CPU, runtime });
    const assets = assetsOf(stack);
    // A strict umask leaves the context readable by its maker alone.
    await output(['chmod', '-R', 'go=', assets.context]);
    return { ...(await podman.build(tag, assets)), variables: containerOf(stack).Environment };
  }

  const start = async (mounts: Record<string, string>, variables?: Record<string, string>) =>
    (await podman.start('localhost/served', mounts, variables)).untilReady();

  beforeAll(async () => {
    podman = await Podman.withBase({ SMSERVE_PYTHON_INDEX_CREDENTIALS: INDEX_CREDENTIALS });
    // The tag inside it names another Python, as in XGBoost's wheels.
    indexUrl = (await privateIndex([await wheel('inhouse', '1.0', 7, '', 'cp38-cp38-linux_x86_64')])).url;
    const models = {
      'reader.tar.gz': asset(READER),
      'private.tar.gz': asset(PRIVATE),
      'half.tar.gz': asset(HALF),
      'weights.tar.gz': asset(WEIGHTS),
    };
    const [wheelName, content] = await wheel('beside', '1.0', 9);
    const source = folder({
      'score.py': answering('beside.VALUE, os.access(__file__, os.X_OK)', 'import beside, os')['code/inference.py'],
      'requirements.txt': `./${wheelName}`,
      [wheelName]: content,
    });
    const { code, stdout, stderr, variables } = await build('localhost/served', models, ModelCode.fromAsset(source));
    if (code !== 0) throw new Error(`the build failed:\n${stdout}\n${stderr}`);
    deployedVariables = { ...variables, SAGEMAKER_MULTI_MODEL: 'true' };
  }, 1200_000);

  test('serves a read-only model with no network, and stops on SIGTERM as process 1', async () => {
    const container = await start({ '/opt/ml/model': folder(READER) });
    expect((await container.post('/ping', '')).status).toBe(200);
    const image = readFileSync(join(SAMPLES, '7.png'));
    expect((await container.post('/invocations', image, 'image/png')).json).toEqual(['PNG']);
    expect(container.stdout).not.toContain('installing');
    process.kill(container.pid, 'SIGTERM');
    expect(await container.exit).toBe(0);
    expect(container.stdout).toContain('"event":"stopping"');
  });

  test('runs as a user with no account, who may write only to /tmp, as on a serverless endpoint', async () => {
    const probe =
      'os.getuid(), os.access("/opt/smserve", os.W_OK), getpass.getuser(), tempfile.mkdtemp(dir=Path.home())';
    const model = folder({
      ...answering(probe, 'import getpass, os, tempfile, PIL.Image\nfrom pathlib import Path'),
      // As with an archive in a bucket, the image was not built for these, so the installer checks its environments.
      'code/requirements.txt': 'pillow>=10',
    });
    await output(['chmod', '-R', 'a+rX', model]);
    const container = await (
      await podman.start('localhost/served', { '/opt/ml/model': model }, {}, '993:990')
    ).untilReady();
    expect((await container.post('/invocations', '')).json).toEqual([
      993,
      false,
      'smserve',
      expect.stringMatching(/^\/tmp\//),
    ]);
  });

  test('serves many archives, also those that it was not built for if it has what they need', async () => {
    const archives: Record<string, Files> = {
      private: PRIVATE,
      half: HALF,
      unseen: { ...answering('PIL.__version__', 'import PIL'), 'requirements.txt': 'pillow>=10' },
      mistagged: { ...PRIVATE, 'code/requirements.txt': 'inhouse>=1' },
      lacking: { ...answering('1'), 'requirements.txt': 'librosa' },
    };
    const root = folder(Object.assign({}, ...Object.entries(archives).map(([name, files]) => under(name, files))));
    const container = await start({ '/opt/ml/models': root }, { SAGEMAKER_MULTI_MODEL: 'true', UV_HTTP_RETRIES: '0' });
    const load = (name: string) => container.post('/models', { model_name: name, url: `/opt/ml/models/${name}` });
    for (const name of ['private', 'half', 'unseen', 'mistagged']) expect((await load(name)).text).toBe('');

    expect((await container.post('/models/private/invoke', '')).json).toEqual([7, '/usr/bin/tree', false]);
    expect((await container.post('/models/unseen/invoke', '')).json).toEqual(['13.0.0']);
    // On Node 24, ONNX Runtime's binding fails on FP16 unless we step in. These are the bits of 1 and 2.
    const binary = 'application/vnd.sagemaker-triton.binary+json;json-header-size=0';
    const doubled = await container.post('/models/half/invoke', Buffer.from([0, 0x3c, 0, 0x40]), binary);
    expect([...doubled.bytes.subarray(-4)]).toEqual([0, 0x40, 0, 0x44]);
    expect((await load('lacking')).failure).toMatch(
      /^500 INSTALL_FAILED: .*name it in the runtime's compatibleWith, or its backends and requirements/s,
    );
  });

  test("keeps the modes of the user's code, and so finds the environment of a package that lies in it", async () => {
    const container = await start({ '/opt/ml/models/weights': folder(WEIGHTS) }, deployedVariables);
    expect((await container.post('/models', { model_name: 'w', url: '/opt/ml/models/weights' })).text).toBe('');
    expect((await container.post('/models/w/invoke', '')).json).toEqual([9, false]);
    expect(container.stdout).not.toContain('installing');
  });

  test('has Node 24, bytecode, a Docker manifest, and no trace of the password', async () => {
    const name = await podman.tool('buildah', 'from', '--pull=never', 'localhost/served');
    const inside = (script: string) =>
      podman.tool('buildah', 'run', '--network', 'none', name, '--', 'sh', '-c', script);
    expect(await inside('node --version')).toMatch(/^v24\./);
    // NumPy is one of our default packages, and Pillow a requirement.
    const compiled = 'ls /opt/smserve/environments/*/lib/*/site-packages/*/__pycache__/__init__.*.pyc';
    expect(await inside(compiled)).toMatch(/\/PIL\/__pycache__.*\/numpy\/__pycache__/s);
    expect(await inside('grep -rlF s3cret: /opt/smserve /root /tmp /etc; ls /opt/smserve/node_modules')).not.toMatch(
      /^\/|sharp|tokenizers/m,
    );
    const inspected = await podman.tool('podman', 'inspect', 'localhost/served');
    expect(inspected).toContain('application/vnd.docker.distribution.manifest.v2+json');
    expect(inspected).not.toContain('s3cret');
  });

  test('a bad requirement fails the build, with the reason', { timeout: 600_000 }, async () => {
    const models = {
      'bad.tar.gz': asset({ ...PRIVATE, 'code/requirements.txt': 'inhouse==9' }),
      'half.tar.gz': asset(HALF),
    };
    const { code, stderr } = await build('localhost/bad', models);
    expect(code).not.toBe(0);
    expect(stderr).toMatch(/Cannot install the models' Python requirements: .*inhouse==9/s);
  });
});
