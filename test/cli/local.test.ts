import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ModelError, ModelNotReadyException, ValidationError } from '@aws-sdk/client-sagemaker-runtime';
import { App, NestedStack, Stack, Stage } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { beforeAll, describe, expect, test } from 'vitest';
import { ModelSource, MultiModelEndpoint, SingleModelEndpoint } from '../../dist/lib';
import { type Emulator, emulate } from '../support/emulator';
import { folder, under, write } from '../support/files';
import { declare, FRONT_PID, ONE_WORKER, onnxModel, pythonModel, waitForFile, X_TO_Y } from '../support/models';
import { isRunning, output, run, smserve } from '../support/processes';
import { input, row } from '../support/server';
import { asset, GPU as instanceType, newStack } from '../support/stacks';

const double = asset(onnxModel('m', 'double', ONE_WORKER));

function synth(define: (stack: Stack) => void) {
  const stack = newStack();
  define(stack);
  return App.of(stack).synth().directory;
}

const failureOf = (request: Promise<unknown>) =>
  request.then(
    () => expect.unreachable(),
    (error) => error,
  );

describe('one app', () => {
  let local: Emulator;
  beforeAll(async () => {
    const text = `${ONE_WORKER}${declare('input', 'x', 'STRING')}${declare('output', 'y', 'STRING')}`;
    const assembly = synth((stack) => {
      const bucket = new Bucket(stack, 'Bucket');
      new SingleModelEndpoint(stack, 'Gpu', {
        model: asset(onnxModel('m', 'double', 'instance_group { kind: KIND_GPU }')),
        instanceType,
        endpointName: 'my-name',
      });
      new SingleModelEndpoint(stack, 'Env', {
        model: asset(
          pythonModel(
            'm',
            `return np.array([str(${FRONT_PID}) if n == b"front" else os.environ.get(n.decode(), "unset") for n in x])`,
            text,
          ),
        ),
        environment: {
          PLAIN: 'a "b" $c',
          REGION: `in ${stack.region}`,
          BUCKET: bucket.bucketName,
          EXPORTED: bucket.bucketArn,
        },
        instanceType,
      });
      new SingleModelEndpoint(stack, 'Wide', {
        model: asset(pythonModel('m', 'return np.ones((1, int(x[0, 0])), np.float32)', X_TO_Y + ONE_WORKER)),
        instanceType,
      });
      new SingleModelEndpoint(stack, 'Stored', { model: ModelSource.fromBucket(bucket, 'm.tar.gz'), instanceType });
      const tie = asset({ ...onnxModel('a', 'double'), ...onnxModel('b', 'triple') });
      const models = {
        'double.tar.gz': double,
        'team/tie.tar.gz': tie,
        'broken.tar.gz': asset(
          under('model', {
            'config.pbtxt': `backend: "python"\n${X_TO_Y}`,
            '1/model.py':
              'raise RuntimeError("broken")\nclass TritonPythonModel:\n    def execute(self, requests): pass\n',
          }),
        ),
      };
      new MultiModelEndpoint(stack, 'Many', { models, defaultModels: { 'team/tie.tar.gz': 'b' }, instanceType });
    });
    local = await emulate(assembly, [], {
      env: { EXPORTED: 'from the shell', SMSERVE_TIMEOUT_SECONDS: '77', CUDA_VISIBLE_DEVICES: '' },
    });
  });
  const variables = async (...names: string[]) =>
    (await local.outputs('Env', { inputs: [input('x', 'BYTES', [names.length], names)] })).y;

  test('an endpoint goes by its name and by its construct id, and a GPU model runs on the CPU with a notice', async () => {
    for (const name of ['my-name', 'Gpu']) expect(await local.outputs(name, row(2))).toEqual({ y: [4] });
    expect(await local.send('Gpu', row(1))).toMatchObject({
      InvokedProductionVariant: 'AllTraffic',
      ContentType: expect.stringContaining('application/json'),
    });
    expect(local.program.stdout).toContain('[Gpu] warn: m: its config asks for a GPU and this machine has none');
  });

  test("the template's environment applies, and the shell's settings do not", async () => {
    expect(
      await variables('PLAIN', 'REGION', 'BUCKET', 'EXPORTED', 'SMSERVE_DEFAULT_MODEL', 'SMSERVE_TIMEOUT_SECONDS'),
    ).toEqual(['a "b" $c', 'in us-east-1', 'unset', 'from the shell', 'm', 'unset']);
    expect(local.program.stdout).toContain('only a deployment can tell the value of BUCKET');
  });

  test("a container's error is a 424 ModelError with the original status and body", async () => {
    const error = await failureOf(local.send('Gpu', { inputs: [] }));
    expect(error).toBeInstanceOf(ModelError);
    expect(error).toMatchObject({
      $metadata: { httpStatusCode: 424 },
      OriginalStatusCode: 400,
      message: expect.stringMatching(/^Received client error \(400\) from primary with message/),
    });
    expect(JSON.parse(error.OriginalMessage).code).toBe('INPUT_MISSING');
  });

  test('the payload limit holds in both directions, to the byte, and what AWS may refuse gets a warning', async () => {
    const padded = (size: number) => Buffer.from(JSON.stringify(row(1)).padEnd(size));
    for (const size of [6_291_456, 6_291_457, 26_214_400])
      expect(await local.outputs('Gpu', padded(size))).toEqual({ y: [2] });
    await local.program.waitFor(/a request is 26214400 bytes, which SageMaker may refuse/);
    expect(local.program.stdout.match(/(?<=a request is )\d+/g)).toEqual(['6291457', '26214400']);
    expect(await failureOf(local.send('Gpu', padded(26_214_401)))).toMatchObject({
      name: 'ValidationError',
      $metadata: { httpStatusCode: 413 },
    });

    expect((await local.outputs('Wide', row(4_000_000))).y).toHaveLength(4_000_000);
    await local.program.waitFor(/a response is \d+ bytes, which SageMaker may refuse/);
    expect(await failureOf(local.send('Wide', row(14_000_000)))).toMatchObject({
      name: 'ModelError',
      message: expect.stringContaining('SageMaker allows 26214400 at most'),
    });
  });

  test('an archive loads on its first call, once, with the entry model that was set for it', async () => {
    expect(local.program.stdout).not.toContain('[Many]');
    const calls = [1, 2, 3].map((value) => local.outputs('Many', row(value), { TargetModel: 'team/tie.tar.gz' }));
    expect(await Promise.all(calls)).toEqual([{ y: [3] }, { y: [6] }, { y: [9] }]);
    expect(
      await local.outputs('Many', row(1), { TargetModel: 'team/tie.tar.gz', CustomAttributes: 'model=a' }),
    ).toEqual({ y: [2] });
    expect(local.program.stdout.match(/tie.tar.gz b: onnxruntime/g)).toHaveLength(1);
  });

  test('a broken archive fails alone', async () => {
    expect((await failureOf(local.send('Many', row(1), { TargetModel: 'broken.tar.gz' }))).message).toContain(
      "model 'model' failed to load",
    );
    expect(await local.outputs('Many', row(1), { TargetModel: 'double.tar.gz' })).toEqual({ y: [2] });
  });

  test.each([
    ['Mnay', {}, "Endpoint 'Mnay' not found; did you mean 'Many'?"],
    ['Many', {}, 'needs a TargetModel'],
    ['Many', { TargetModel: 'double' }, "did you mean 'double.tar.gz'?"],
    ['Gpu', { TargetModel: 'a.tar.gz' }, 'is not a multi-model endpoint'],
    ['Gpu', { TargetVariant: 'Blue' }, 'Variant Blue not found'],
    ['Gpu', { CustomAttributes: 'x'.repeat(1025) }, 'SageMaker allows 1024'],
    ['Stored', {}, 'give a local copy with --model Stored=PATH'],
  ])('%s with %j is a ValidationError', async (name, more, message) => {
    const error = await failureOf(local.send(name, row(1), more));
    expect(error).toBeInstanceOf(ValidationError);
    expect(error.message).toContain(message);
  });

  test('a container that dies is replaced', async () => {
    const [front] = await variables('front');
    process.kill(Number(front), 'SIGKILL');
    await expect.poll(() => variables('front').catch(() => [front])).not.toEqual([front]);
  });
});

const heavy = (factor: number) =>
  asset(pythonModel('m', `return x * ${factor}`, X_TO_Y + ONE_WORKER, 'self.ballast = b"x" * (300 << 20)'));

test('on 507 it evicts the archive that was used longest ago, and loads it again when it is called', async () => {
  const models = { '1.tar.gz': heavy(1), '2.tar.gz': heavy(2), '3.tar.gz': heavy(3) };
  const local = await emulate(
    synth(
      (stack) =>
        new MultiModelEndpoint(stack, 'Many', {
          models,
          instanceType,
          environment: { SMSERVE_MEMORY_LIMIT_MB: '900' },
        }),
    ),
  );
  const call = async (factor: number) =>
    expect(await local.outputs('Many', row(1), { TargetModel: `${factor}.tar.gz` })).toEqual({ y: [factor] });
  for (const factor of [1, 2, 1, 3, 2]) await call(factor);
  expect(local.program.stdout.match(/evicting \S+/g)).toEqual(['evicting 2.tar.gz', 'evicting 1.tar.gz']);
});

test('callers that compete for the room of one archive all get their answers', async () => {
  const models = Object.fromEntries([1, 2, 3].map((factor) => [`${factor}.tar.gz`, heavy(factor)]));
  const environment = { SMSERVE_MEMORY_LIMIT_MB: '600' };
  const local = await emulate(
    synth((stack) => new MultiModelEndpoint(stack, 'Many', { models, instanceType, environment })),
  );
  const caller = async (first: number) => {
    for (let turn = 0; turn < 6; turn++) {
      const factor = 1 + ((first + turn) % 3);
      expect(await local.outputs('Many', row(1), { TargetModel: `${factor}.tar.gz` })).toEqual({ y: [factor] });
    }
  };
  await Promise.all([0, 1, 2, 3, 4, 5].map(caller));
});

test('at the time limit, a running request is a ModelError and a loading one is not ready', async () => {
  const gate = folder();
  const wait = waitForFile(join(gate, 'open'));
  const assembly = synth((stack) => {
    new SingleModelEndpoint(stack, 'Slow', { model: asset(pythonModel('m', `${wait}\nreturn x`)), instanceType });
    new MultiModelEndpoint(stack, 'Cold', {
      models: { 'a.tar.gz': asset(pythonModel('m', 'return x', X_TO_Y, wait)) },
      instanceType,
    });
  });
  const local = await emulate(assembly, ['--time-limit', '1']);
  const cold = () => local.outputs('Cold', row(1), { TargetModel: 'a.tar.gz' });
  expect(await failureOf(local.send('Slow', row(1)))).toMatchObject({
    name: 'ModelError',
    OriginalStatusCode: 0,
    message: expect.stringContaining('timed out'),
  });
  expect(await failureOf(cold())).toBeInstanceOf(ModelNotReadyException);
  write(gate, { open: '' });
  await expect.poll(() => cold().catch(() => {})).toEqual({ y: [1] });
});

test('models in a bucket are served from a local copy, to which archives can be added', async () => {
  const assembly = synth((stack) => {
    const bucket = new Bucket(stack, 'Bucket');
    new SingleModelEndpoint(stack, 'One', { model: ModelSource.fromBucket(bucket, 'm.tar.gz'), instanceType });
    new MultiModelEndpoint(stack, 'Many', { bucket, prefix: 'models', instanceType });
  });
  const [model, archives] = [folder(onnxModel('m', 'triple')), folder()];
  const local = await emulate(assembly, ['--model', `One=${model}`, '--model', `Many=${archives}`]);
  await output(smserve('pack', model, '-o', join(archives, 'new/a.tar.gz')));
  expect(await local.outputs('One', row(1))).toEqual({ y: [3] });
  expect(await local.outputs('Many', row(1), { TargetModel: 'new/a.tar.gz' })).toEqual({ y: [3] });
});

test('it finds endpoints in stages and nested stacks, and tells apart those with one id', async () => {
  const app = new App({ outdir: folder() });
  const inStage = new Stack(new Stage(app, 'Prod'), 'S', { env: { account: '111111111111', region: 'eu-west-1' } });
  new SingleModelEndpoint(inStage, 'Same', { model: double, instanceType, endpointName: 'staged' });
  new SingleModelEndpoint(new NestedStack(new Stack(app, 'Outer'), 'Inner'), 'Same', {
    model: asset(onnxModel('m', 'triple')),
    instanceType,
    endpointName: 'nested',
  });
  const local = await emulate(app.synth().directory);
  expect([await local.outputs('staged', row(1)), await local.outputs('nested', row(1))]).toEqual([
    { y: [2] },
    { y: [3] },
  ]);
  expect((await failureOf(local.send('Same', row(1)))).message).toContain("Several endpoints have the id 'Same'");
});

test('Ctrl-C leaves no process and no file', async () => {
  const scratch = folder();
  const model = asset(pythonModel('m', `return np.array([[os.getpid(), ${FRONT_PID}]], np.float32)`));
  const local = await emulate(
    synth((stack) => new SingleModelEndpoint(stack, 'E', { model, instanceType })),
    [],
    { env: { TMPDIR: scratch } },
  );
  const pids = (await local.outputs('E', row(1))).y;
  expect(await local.program.stop('SIGINT')).toBe(0);
  expect([pids.filter(isRunning), readdirSync(scratch)]).toEqual([[], []]);
});

test.each([
  [() => folder(), 'holds no synthesised app; run npx cdk synth'],
  [() => synth((stack) => new Bucket(stack, 'B')), 'has no endpoint from cdk-sagemaker-serving'],
  [
    () =>
      synth(
        (stack) =>
          new SingleModelEndpoint(stack, 'E', {
            model: asset(pythonModel('m', 'return x', X_TO_Y, 'import librosa')),
            instanceType,
          }),
      ),
    "E would not pass the ping health check: model 'm' failed to load: ModuleNotFoundError: No module named 'librosa'",
  ],
])('it exits 1 with the cause: %#', async (assembly, message) => {
  expect(await run(smserve('local', assembly(), '--port', '0'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  });
});

test('smserve invoke sends --text to an endpoint that speaks generate', async () => {
  const config = `${ONE_WORKER}${declare('input', 'x', 'STRING')}${declare('output', 'y', 'STRING')}`;
  const model = asset(pythonModel('m', 'return x + b"!"', config));
  const environment = { SAGEMAKER_TRITON_INFERENCE_TYPE: 'generate' };
  const { url } = await emulate(
    synth((stack) => new SingleModelEndpoint(stack, 'Writer', { model, instanceType, environment })),
  );
  const { stdout, stderr } = await run(smserve('invoke', 'Writer', '--text', 'a "café"', '--endpoint-url', url));
  expect(stdout && JSON.parse(stdout).y, stderr).toBe('a "café"!');
});
