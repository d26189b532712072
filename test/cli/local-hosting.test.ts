// Inference components, variants and serverless endpoints under `smserve local`, called with the real AWS SDK.
import { join } from 'node:path';
import { InvokeEndpointWithResponseStreamCommand } from '@aws-sdk/client-sagemaker-runtime';
import { App, Size } from 'aws-cdk-lib';
import { beforeAll, describe, expect, test } from 'vitest';
import { InferenceComponentEndpoint, ModelSource, ServerlessEndpoint, SingleModelEndpoint } from '../../dist/lib';
import { type Emulator, emulate } from '../support/emulator';
import { folder, write } from '../support/files';
import { chain, ONE_WORKER, onnxModel, pythonModel, waitForFile, X_TO_Y } from '../support/models';
import { run, smserve } from '../support/processes';
import { row } from '../support/server';
import { asset, bucketOf, CPU as instanceType, newStack } from '../support/stacks';

const [double, triple] = ['double', 'triple'].map((name) => asset(onnxModel('m', name, X_TO_Y + ONE_WORKER)));
const gate = folder();
let assembly: string;
let local: Emulator;

beforeAll(async () => {
  const stack = newStack();
  const pool = new InferenceComponentEndpoint(stack, 'Pool', { instanceType, endpointName: 'pool', maxInstances: 9 });
  const steps = {
    ...chain('entry', ['a', 'b']),
    ...onnxModel('a', 'double', X_TO_Y),
    ...onnxModel('b', 'triple', X_TO_Y),
  };
  pool.addComponent('Chain', { model: asset(steps) });
  pool.addComponent('Asleep', { model: double, componentName: 'embed', autoScaling: { minCopies: 0, maxCopies: 1 } });
  pool.addComponent('Stored', { model: ModelSource.fromBucket(bucketOf(stack), 'm.tar.gz'), cpuCores: 1 });
  const hungry = pythonModel('m', 'return x', X_TO_Y, 'self.table = np.ones(260 << 20, np.uint8)');
  pool.addComponent('Hungry', { model: asset(hungry), memory: Size.mebibytes(256), cpuCores: 2, workersPerVcpu: 1 });

  const split = new SingleModelEndpoint(stack, 'Split', { model: double, instanceType });
  split.addVariant('B', { model: triple, weight: 0.25 });
  split.addVariant('Dark', { model: triple, weight: 0 });
  const shadowed = new SingleModelEndpoint(stack, 'Shadowed', { model: double, instanceType });
  const picky = pythonModel('m', 'assert x[0, 0] != 9, "not nine"\nreturn x + 2', X_TO_Y + ONE_WORKER);
  shadowed.addShadowVariant('Next', { model: asset(picky), weight: 0.5 });

  const body = `print("running")\n${waitForFile(join(gate, 'open'))}\nreturn np.ones((1, int(x[0, 0])), np.float32)`;
  const wide = asset(pythonModel('m', body, `${X_TO_Y}instance_group { count: 2 }`));
  new ServerlessEndpoint(stack, 'Rare', { model: wide, maxConcurrency: 2 });
  assembly = App.of(stack).synth().directory;
  local = await emulate(assembly, ['--cold', '--model', `Pool/Stored=${folder(onnxModel('m', 'triple', X_TO_Y))}`]);
});

const invoke = (...args: string[]) =>
  run(smserve('invoke', ...args, '--json', JSON.stringify(row(1)), '--endpoint-url', local.url));

describe('inference components', () => {
  const call = (InferenceComponentName?: string) => local.outputs('pool', row(1), { InferenceComponentName });

  test('are called by name or by id, and one may be an ensemble', async () => {
    expect([await call('pool-chain'), await call('Chain'), await call('Stored')]).toEqual([
      { y: [6] },
      { y: [6] },
      { y: [3] },
    ]);
    const stream = new InvokeEndpointWithResponseStreamCommand({
      EndpointName: 'pool',
      InferenceComponentName: 'Chain',
      Body: JSON.stringify(row(1)),
      ContentType: 'application/json',
    });
    let text = '';
    for await (const { PayloadPart } of (await local.client.send(stream)).Body) text += Buffer.from(PayloadPart.Bytes);
    expect(JSON.parse(text).outputs[0].data).toEqual([6]);
  });

  test('have workers for their own cores and memory, and a warning if they use more than they reserve', () => {
    expect(local.program.stdout).toMatch(/^\[Pool\/Hungry\] m: python on cpu, 1 worker/m);
    expect(local.program.stdout).toMatch(/^\[Pool\/Stored\] m: onnxruntime on cpu, 1 worker$/m);
    expect(local.program.stdout.match(/^\[(\S+)\] warning: it uses \d+ MiB of memory.*/gm)).toEqual([
      expect.stringMatching(/^\[Pool\/Hungry\].*on AWS it has 256 MiB/),
    ]);
  });

  test('at zero, refuse requests until the copy that the first one starts is ready', async () => {
    await expect(call('embed')).rejects.toMatchObject({
      name: 'ValidationError',
      message: expect.stringContaining('Inference Component has no capacity'),
    });
    await expect.poll(() => call('embed')).toEqual({ y: [2] });
  });

  test.each([
    ['pool', undefined, "Inference Component Name header is required, because the endpoint Pool serves 'pool-chain'"],
    ['pool', 'embde', "did you mean 'embed'"],
    ['Split', 'embed', 'Inference Component Name header is not allowed'],
  ])('on %s, the name %s is refused', async (endpoint, InferenceComponentName, message) => {
    await expect(local.send(endpoint, row(1), { InferenceComponentName })).rejects.toMatchObject({
      name: 'ValidationError',
      message: expect.stringContaining(message),
    });
  });

  test('smserve invoke names one with --component', async () => {
    expect(await invoke('Pool', '--component', 'Chain')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('[6]'),
    });
    expect(await invoke('Pool')).toMatchObject({ code: 1, stderr: expect.stringContaining('with --component') });
  });

  test('--model must name one', async () => {
    const { stderr } = await run(smserve('local', assembly, '--port', '0', '--model', `Pool/Store=${folder()}`));
    expect(stderr).toContain("'Pool/Store' names no variant or component; did you mean 'Pool/Stored'");
  });
});

describe('variants', () => {
  const answerOf = async (endpoint: string, more = {}, x = 1) => {
    const { InvokedProductionVariant, Body } = await local.send(endpoint, row(x), more);
    return `${InvokedProductionVariant} ${JSON.parse(Body.transformToString()).outputs[0].data}`;
  };

  test('share the requests by their weights, unless a request names one', async () => {
    const answers = await Promise.all(Array.from({ length: 10 }, () => answerOf('Split')));
    expect(answers.sort()).toEqual([...new Array(8).fill('AllTraffic 2'), 'B 3', 'B 3']);
    expect(await answerOf('Split', { TargetVariant: 'Dark' })).toBe('Dark 3');
    expect(await invoke('Split', '--variant', 'B')).toMatchObject({
      stdout: expect.stringContaining('[3]'),
      stderr: '',
    });
    await expect(answerOf('Split', { TargetVariant: 'C' })).rejects.toThrow(
      "the endpoint has 'AllTraffic', 'B', 'Dark'",
    );
  });

  test('a shadow gets its share of copies, and no caller sees its response or its failure', async () => {
    for (const x of [2, 2, 3, 3, 9, 9]) expect(await answerOf('Shadowed', {}, x)).toBe(`AllTraffic ${2 * x}`);
    await expect
      .poll(() => local.program.stdout.match(/(?<=^\[Shadowed\/Next\] got a copy, and ).*/gm)?.sort())
      .toEqual([
        expect.stringMatching(/^failed with 500: .*not nine/),
        'gave another response',
        'gave the same response',
      ]);
    await expect(answerOf('Shadowed', { TargetVariant: 'Next' })).rejects.toThrow('Next is a shadow variant');
  });
});

describe('a serverless endpoint', () => {
  test('starts a container with one worker for each concurrent request, and throttles past its concurrency', async () => {
    expect(local.program.stdout).toMatch(/Rare +starts on first call/);
    const both = Promise.all([1, 2].map((width) => local.outputs('Rare', row(width))));
    await local.program.waitFor(/\[Rare\] m: running.*\[Rare\] m: running/s);
    await expect(local.send('Rare', row(2))).rejects.toMatchObject({ name: 'ThrottlingException' });
    write(gate, { open: '' });
    expect(await both).toEqual([{ y: [1] }, { y: [1, 1] }]);
    expect(local.program.stdout).toMatch(/^\[Rare\] m: python on cpu, 1 worker$/m);
  });

  test('takes and gives 4 MB at most', async () => {
    write(gate, { open: '' });
    const tooLarge = expect.stringContaining('a serverless endpoint allows 4194304 at most');
    await expect(local.send('Rare', Buffer.alloc(2 ** 22 + 1))).rejects.toMatchObject({
      $metadata: { httpStatusCode: 413 },
      message: tooLarge,
    });
    await expect(local.send('Rare', row(2_200_000))).rejects.toMatchObject({ name: 'ModelError', message: tooLarge });
  });
});
