// Builds the CPU image from a synthesised asset and runs it with no network, on a stand-in for its base image.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ModelSource, MultiModelEndpoint, Runtime } from '../../dist/lib';
import { type Files, folder, onCleanup, ROOT, SAMPLES, under } from '../support/files';
import { onnxModel } from '../support/models';
import { output, Program, run } from '../support/processes';
import { answering, INDEX_CREDENTIALS, privateIndex, wheel } from '../support/python-index';
import { Reply } from '../support/server';
import { asset, assetsOf, CPU, newStack } from '../support/stacks';

const BASE = join(ROOT, '.cache/stand-in-base.tar');
const READER = join(ROOT, 'examples/tensorflow-serving/model');
const CERTIFICATES = '/usr/local/share/host-certificates.pem';

const PRIVATE = {
  ...answering('inhouse.VALUE, shutil.which("tree"), os.access(__file__, os.W_OK)', 'import inhouse, os, shutil'),
  'code/requirements.txt': 'inhouse',
};
const HALF = onnxModel('half', 'half');

/** It runs inside the container's network, and passes one request from its standard input on. */
const CLIENT = `
const [path, type] = process.argv.slice(1);
const body = require('node:fs').readFileSync(0);
fetch('http://127.0.0.1:8080' + path, { method: 'POST', body, headers: { 'content-type': type } })
  .then(async (reply) => console.log(JSON.stringify([reply.status, await reply.text()])));
`;

describe.skipIf(!existsSync(BASE))('the CPU image', () => {
  let env: Record<string, string>;
  let indexUrl: string;
  const tool = (...command: string[]) => output(command, { env });

  async function build(tag: string, models: Record<string, ModelSource>) {
    const stack = newStack();
    const runtime = Runtime.bundled({ aptPackages: ['tree'], pythonIndexUrl: indexUrl, buildOutputs: [] });
    new MultiModelEndpoint(stack, 'E', { models, instanceType: CPU, runtime });
    const { context, image } = assetsOf(stack);
    // The flags that cdk deploy would pass, and those that the stand-in needs.
    const secrets = Object.entries(image.dockerBuildSecrets).flatMap(([id, source]) => [
      '--secret',
      `id=${id},${source}`,
    ]);
    const flags = [
      '--pull=never',
      '--network',
      'host',
      '--format',
      'docker',
      '--build-arg',
      'NODE_IMAGE=localhost/base',
    ];
    return run(['podman', 'build', '--platform', image.platform, ...secrets, ...flags, '--tag', tag, context], { env });
  }

  async function start(mount: string, ...variables: string[]) {
    const [{ Config }] = JSON.parse(await tool('podman', 'inspect', 'localhost/served'));
    const name = await tool('buildah', 'from', '--pull=never', 'localhost/served');
    const flags = ['--network', 'none', '--volume', `${mount}:ro`, ...variables.flatMap((each) => ['--env', each])];
    const program = new Program(['buildah', 'run', ...flags, name, '--', ...Config.Entrypoint, 'serve'], { env });
    await program.waitFor(/"event":"ready"/);

    // buildah kills its container when it is signalled, so signals go to the server itself.
    const descendants = (pid: number): number[] => childrenOf(pid).flatMap((child) => [child, ...descendants(child)]);
    const pid = descendants(program.child.pid).find((each) =>
      /^NSpid:.*\t1$/m.test(readFileSync(`/proc/${each}/status`, 'utf8')),
    );
    const post = async (path: string, body: unknown, type = 'application/json') => {
      const input = Buffer.isBuffer(body) ? body : JSON.stringify(body);
      const command = ['nsenter', '--target', String(pid), '--net', process.execPath, '-e', CLIENT, path, type];
      const [status, text] = JSON.parse(await output(command, { input }));
      return new Reply(status, new Headers(), Buffer.from(text));
    };
    return { program, pid, post };
  }

  beforeAll(async () => {
    const store = folder();
    writeFileSync(
      join(store, 'storage.conf'),
      `[storage]\ndriver="overlay"\ngraphroot="${store}/images"\nrunroot="${store}/run"\n`,
    );
    writeFileSync(
      join(store, 'containers.conf'),
      `[engine]\nruntime="runc"\ncgroup_manager="cgroupfs"\nevents_logger="file"\ntmp_dir="${store}/engine"\n`,
    );
    env = {
      CONTAINERS_STORAGE_CONF: join(store, 'storage.conf'),
      CONTAINERS_CONF: join(store, 'containers.conf'),
      BUILDAH_RUNTIME: 'runc',
      SMSERVE_PYTHON_INDEX_CREDENTIALS: INDEX_CREDENTIALS,
    };
    onCleanup(() => tool('buildah', 'rm', '--all').then(() => tool('podman', 'rmi', '--all', '--force')));
    const variables = [
      'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
      ...['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'PIP_CERT'].map((name) => `${name}=${CERTIFICATES}`),
    ];
    await tool('podman', 'import', ...variables.flatMap((each) => ['--change', `ENV ${each}`]), BASE, 'localhost/base');

    indexUrl = (await privateIndex([await wheel('inhouse', '1.0', 7)])).url;
    const models = {
      'reader.tar.gz': ModelSource.fromAsset(READER),
      'private.tar.gz': asset(PRIVATE),
      'half.tar.gz': asset(HALF),
    };
    const { code, stdout, stderr } = await build('localhost/served', models);
    if (code !== 0) throw new Error(`the build failed:\n${stdout}\n${stderr}`);
  }, 1200_000);

  test('serves a read-only model with no network, and stops on SIGTERM as process 1', async () => {
    const { program, pid, post } = await start(`${READER}:/opt/ml/model`);
    expect((await post('/ping', '')).status).toBe(200);
    expect((await post('/invocations', readFileSync(join(SAMPLES, '7.png')), 'image/png')).json.digit).toBe(7);
    expect(program.stdout).not.toContain('installing');
    process.kill(pid, 'SIGTERM');
    expect(await program.exit).toBe(0);
    expect(program.stdout).toContain('"event":"stopping"');
  });

  test('serves many archives, also those that it was not built for if it has what they need', async () => {
    const archives: Record<string, Files> = {
      private: PRIVATE,
      half: HALF,
      unseen: { ...answering('PIL.__version__', 'import PIL'), 'requirements.txt': 'pillow>=10' },
      lacking: { ...answering('1'), 'requirements.txt': 'librosa' },
    };
    const root = folder(Object.assign({}, ...Object.entries(archives).map(([name, files]) => under(name, files))));
    const { post } = await start(`${root}:/opt/ml/models`, 'SAGEMAKER_MULTI_MODEL=true', 'UV_HTTP_RETRIES=0');
    const load = (name: string) => post('/models', { model_name: name, url: `/opt/ml/models/${name}` });
    for (const name of ['private', 'half', 'unseen']) expect((await load(name)).text).toBe('');

    expect((await post('/models/private/invoke', '')).json).toEqual([7, '/usr/bin/tree', false]);
    expect((await post('/models/unseen/invoke', '')).json).toEqual(['13.0.0']);
    // On Node 24, ONNX Runtime's binding fails on FP16 unless we step in. These are the bits of 1 and 2.
    const binary = 'application/vnd.sagemaker-triton.binary+json;json-header-size=0';
    const doubled = await post('/models/half/invoke', Buffer.from([0, 0x3c, 0, 0x40]), binary);
    expect([...doubled.bytes.subarray(-4)]).toEqual([0, 0x40, 0, 0x44]);
    expect((await load('lacking')).failure).toMatch(
      /^500 INSTALL_FAILED: .*name it in the runtime's backends and requirements/s,
    );
  });

  test('has Node 24, a Docker manifest, and no trace of the password', async () => {
    const name = await tool('buildah', 'from', '--pull=never', 'localhost/served');
    const inside = (script: string) => tool('buildah', 'run', '--network', 'none', name, '--', 'sh', '-c', script);
    expect(await inside('node --version')).toMatch(/^v24\./);
    expect(await inside('grep -rlF s3cret: /opt/smserve /root /tmp /etc; ls /opt/smserve/node_modules')).not.toMatch(
      /^\/|sharp|tokenizers/m,
    );
    const inspected = await tool('podman', 'inspect', 'localhost/served');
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

function childrenOf(pid: number): number[] {
  const lists = readdirSync(`/proc/${pid}/task`).map((task) =>
    readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8'),
  );
  return lists.join(' ').match(/\d+/g)?.map(Number) ?? [];
}
