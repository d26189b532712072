// Which endpoints `smserve local` runs, which it skips, and which it fails on.
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { beforeAll, describe, expect, test } from 'vitest';
import { ModelCode, ModelSource, SingleModelEndpoint } from '../../dist/lib';
import { type Emulator, emulate } from '../support/emulator';
import { folder } from '../support/files';
import { ONE_WORKER, onnxModel, planBuiltWith, pythonModel, X_TO_Y } from '../support/models';
import { run, smserve } from '../support/processes';
import { row } from '../support/server';
import { asset, CPU, GPU, newStack } from '../support/stacks';

const env = { CUDA_VISIBLE_DEVICES: '', UV_OFFLINE: '1' };
const loading = (code: string) => pythonModel('m', 'return x', X_TO_Y + ONE_WORKER, code);
const start = (...only: string[]) =>
  run(smserve('local', assembly, '--port', '0', ...only.flatMap((name) => ['--only', name])), { env });
let assembly: string;

beforeAll(() => {
  const stack = newStack();
  const bucket = new Bucket(stack, 'Bucket');
  const add = (id: string, files: Parameters<typeof asset>[0], props = {}) =>
    new SingleModelEndpoint(stack, id, { model: asset(files), instanceType: CPU, ...props });
  const environment = { TABLE: bucket.bucketName };

  add(
    'Plan',
    { 'm/config.pbtxt': `backend: "tensorrt"\n${X_TO_Y}`, 'm/1/model.plan': planBuiltWith('10.3.0.26') },
    { instanceType: GPU },
  );
  add('Variable', loading('os.environ["TABLE"]'), { environment });
  add('Offline', { ...loading('pass'), 'm/requirements.txt': 'cowsay==4.0\n' });
  add('Code', onnxModel('m', 'double'), { code: ModelCode.fromBucket(bucket, 'code/') });
  add('Parts', loading('open(os.path.join("/opt/ml", os.environ.get("FOLDER", "model"), "m/config.pbtxt"))'));
  add('Fine', onnxModel('m', 'double', X_TO_Y + ONE_WORKER));
  add('CudaOnCpu', loading('raise RuntimeError("No CUDA GPUs are available")'));
  add('Broken', loading('1 / 0'), { environment, instanceType: GPU });
  new SingleModelEndpoint(stack, 'Stored', { model: ModelSource.fromBucket(bucket, 'm.tar.gz'), instanceType: CPU });
  assembly = App.of(stack).synth().directory;
});

describe('an endpoint that this machine cannot run', () => {
  const SKIPPED = [
    ['Plan', 'it needs a GPU, and this machine has none'],
    ['Variable', 'it needs TABLE, which only a deployment can give'],
    ['Offline', 'its packages cannot be downloaded from here'],
    ['Code', 'its code is in a bucket; give a local copy with --code Code=DIR'],
    ['Parts', 'it looks in /opt/ml/model'],
  ];
  let local: Emulator;
  beforeAll(async () => {
    local = await emulate(
      assembly,
      [...SKIPPED.map(([name]) => name), 'Fine'].flatMap((name) => ['--only', name]),
      { env },
    );
  });

  test.each(SKIPPED)('%s is skipped, and says why at the start and to a caller', async (name, reason) => {
    expect(local.program.stdout).toMatch(new RegExp(`^  ${name} +not running: ${reason}`, 'm'));
    await expect(local.send(name, row(1))).rejects.toMatchObject({
      name: 'ValidationError',
      message: expect.stringContaining(reason),
    });
  });

  test('leaves the others running, and has its own error printed', async () => {
    expect(await local.outputs('Fine', row(2))).toEqual({ y: [4] });
    expect(local.program.stdout).toMatch(
      /^\[Plan\] note: skipped, since .*\n {4}.*tensorrt backend runs only on a GPU/m,
    );
  });

  test('differs from one that --only left out', async () => {
    expect(local.program.stdout).toContain("Left out by --only: 'CudaOnCpu', 'Broken', 'Stored'");
    await expect(local.send('Broken', row(1))).rejects.toThrow(
      'was left out; start smserve local with --only Broken too',
    );
  });
});

test.each([
  [['CudaOnCpu'], /CudaOnCpu would not pass the ping health check: .*No CUDA GPUs/],
  [['Broken'], /Broken would not pass the ping health check: .*ZeroDivisionError.*\nIt ran without TABLE/],
  [['Plan', 'Stored'], /Plan cannot run here: it needs a GPU.*\nStored cannot run here: its models are in a bucket/],
  [['Fnie'], /--only: Endpoint 'Fnie' not found; did you mean 'Fine'\?/],
])('with only %j, it exits with the cause', async (only, message) => {
  expect(await start(...only)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

test('a machine with no Python cannot run a Python model', async () => {
  const bare = { PATH: folder(), SMSERVE_CACHE_DIR: join(folder(), 'cache') };
  const { stdout, stderr } = await run(smserve('local', assembly, '--port', '0', '--only', 'Broken'), { env: bare });
  expect(stdout).toContain('install uv, or Python 3');
  expect(stderr).toContain('Broken cannot run here: this machine lacks a tool that the image has');
});
