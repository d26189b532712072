// Asynchronous inference under `smserve local`, with moto for S3, and with the real clients.
import { truncateSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import {
  GetObjectCommand,
  ListBucketsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import {
  CreateEndpointCommand,
  CreateEndpointConfigCommand,
  CreateModelCommand,
  SageMakerClient,
} from '@aws-sdk/client-sagemaker';
import {
  InvokeEndpointAsyncCommand,
  type InvokeEndpointAsyncInput,
  type InvokeEndpointAsyncOutput,
} from '@aws-sdk/client-sagemaker-runtime';
import { App, NestedStack, Stack } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { Runtime, SingleModelEndpoint } from '../../dist/lib';
import { listen } from '../support/aws';
import { type Emulator, emulate } from '../support/emulator';
import { folder, ROOT, write } from '../support/files';
import { ONE_WORKER, onnxModel, pythonModel, waitForFile, X_TO_Y } from '../support/models';
import { output, run, smserve } from '../support/processes';
import { row } from '../support/server';
import { asset, CPU as instanceType, newStack } from '../support/stacks';

const gate = folder();
const NO_S3 = { AWS_ENDPOINT_URL: undefined };
let assembly: string;
let local: Emulator;
let s3Url: string;
let s3: S3Client;

beforeAll(async () => {
  const stack = newStack();
  const double = asset(onnxModel('m', 'double', X_TO_Y + ONE_WORKER));
  // The bucket reaches this endpoint through a parameter, and the next through an export.
  new SingleModelEndpoint(new NestedStack(stack, 'Inner'), 'Double', {
    runtime: Runtime.triton('24.09'),
    model: double,
    instanceType,
    endpointName: 'double',
    asyncInference: { bucket: new Bucket(stack, 'Jobs'), errorTopic: new Topic(stack, 'Errors') },
  });
  const body = `print("running", int(x[0, 0]))\nif x[0, 0] < 0: time.sleep(3)\nelse:\n    ${waitForFile(join(gate, 'open'))}\nreturn x`;
  new SingleModelEndpoint(stack, 'Gated', {
    model: asset(pythonModel('m', body, `${X_TO_Y}instance_group { count: 2 }`)),
    instanceType,
    asyncInference: {
      bucket: new Bucket(new Stack(App.of(stack), 'Data'), 'Shared'),
      prefix: 'gated',
      maxConcurrentRequests: 1,
    },
    autoScaling: { minInstances: 0, maxInstances: 2 },
  });
  new SingleModelEndpoint(stack, 'Live', { model: double, instanceType });
  assembly = App.of(stack).synth().directory;
  const PATH = [process.env.PATH, join(ROOT, '.cache/aws/bin')].join(delimiter);
  local = await emulate(assembly, ['--cold'], { env: { ...NO_S3, PATH } });
  [, s3Url] = await local.program.waitFor(/in the S3 at (\S+) \(moto_server/);
  s3 = new S3Client({ endpoint: s3Url, forcePathStyle: true });
});

const queue = (EndpointName: string, more: Partial<InvokeEndpointAsyncInput>, { client } = local) =>
  client.send(new InvokeEndpointAsyncCommand({ EndpointName, ContentType: 'application/json', ...more }));
const inline = (x: number, size = 0) => ({ Body: Buffer.from(JSON.stringify(row(x)).padEnd(size)) });

function read(location: string): Promise<string> {
  const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.+)/.exec(location);
  const get = async () => (await s3.send(new GetObjectCommand({ Bucket, Key }))).Body.transformToString();
  return vi.waitFor(get, 60_000);
}
const answerOf = async ({ OutputLocation }: InvokeEndpointAsyncOutput) =>
  JSON.parse(await read(OutputLocation)).outputs[0].data;
const invoke = (...args: string[]) => run(smserve('invoke', ...args, '--endpoint-url', local.url));

describe('InvokeEndpointAsync', () => {
  test('has buckets named after their constructs, and says once that it sends no notification', async () => {
    const { Buckets } = await s3.send(new ListBucketsCommand({}));
    expect(Buckets.map(({ Name }) => Name).sort()).toEqual(['local-jobs', 'local-shared']);
    expect(local.program.stdout).toContain('put requests under s3://local-jobs/double/input/');
    expect(local.program.stdout.match(/^\S+(?= note: SNS notifications are not sent)/gm)).toEqual(['[Double]']);
  });

  test('answers an inline body, under the folder and the name that the call gives', async () => {
    const names = { InferenceId: 'my id', S3OutputPathExtension: 'a/b', Filename: 'y.json' };
    const queued = await queue('Double', { ...inline(2, 128_000), ...names });
    expect(queued).toMatchObject({
      $metadata: { httpStatusCode: 202 },
      InferenceId: 'my id',
      OutputLocation: 's3://local-jobs/double/output/a/b/y.json',
      FailureLocation: expect.stringMatching(/^s3:\/\/local-jobs\/double\/failure\/.+-error\.out$/),
    });
    expect(await answerOf(queued)).toEqual([4]);
  });

  test('takes from boto3 an input past the limits of a real-time call and of a real-time container', async () => {
    const script = `import boto3, json
body = json.dumps(${JSON.stringify(row(4))}).ljust(70 << 20)
boto3.client("s3").put_object(Bucket="local-jobs", Key="double/input/big", Body=body)
print(boto3.client("sagemaker-runtime").invoke_endpoint_async(
    EndpointName="double", InputLocation="s3://local-jobs/double/input/big", ContentType="application/json")["OutputLocation"])`;
    const env = {
      AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME: local.url,
      AWS_ENDPOINT_URL_S3: s3Url,
      AWS_DEFAULT_REGION: 'us-east-1',
    };
    const OutputLocation = await output(['python3', '-c', script], { env });
    expect(await answerOf({ OutputLocation })).toEqual([8]);
  });

  test('reads an https address from its own S3, and warns of an input that the role could not read', async () => {
    await s3.send(new PutObjectCommand({ Bucket: 'local-jobs', Key: 'a b', ...inline(5) }));
    for (const address of ['local-jobs.s3.eu-west-1.amazonaws.com/a%20b', 's3.amazonaws.com/local-jobs/a%20b'])
      expect(await answerOf(await queue('Double', { InputLocation: `https://${address}` }))).toEqual([10]);
    expect(local.program.stdout.match(/an input is outside s3:\/\/local-jobs\/double\/input\//g)).toHaveLength(1);
  });

  test("writes the container's error, or its own, to the failure location", async () => {
    const failureOf = async (more: object) => read((await queue('Double', more)).FailureLocation);
    expect(JSON.parse(await failureOf({ Body: Buffer.from('{"inputs": []}') })).code).toBe('INPUT_MISSING');
    expect(JSON.parse(await failureOf({ ...inline(1), CustomAttributes: 'model=n' })).code).toBe('MODEL_NOT_FOUND');
    expect(await failureOf({ InputLocation: 's3://local-jobs/double/input/none' })).toContain(
      'upload it before the call',
    );
  });

  test.each([
    [{}, 'the call has neither'],
    [{ ...inline(1), InputLocation: 's3://a/b' }, 'the call has both'],
    [inline(1, 128_001), 'SageMaker allows 128000 inline'],
    [{ InputLocation: '/tmp/a' }, 'must be an address such as s3://BUCKET/KEY'],
    [{ InputLocation: 's3://a/' }, 'names no object'],
    [{ ...inline(1), RequestTTLSeconds: 59 }, 'from 60 to 21600'],
    [{ ...inline(1), InvocationTimeoutSeconds: 3601 }, 'from 1 to 3600'],
    [{ ...inline(1), InferenceId: 'x'.repeat(65) }, 'InferenceId has 65 characters'],
    [{ ...inline(1), Filename: 'a.b.c' }, 'one dot at most'],
    [{ ...inline(1), S3OutputPathExtension: 's3://b' }, 'a relative path'],
    [{ ...inline(1), EndpointName: 'Live' }, 'Endpoint Live does not support this inference type'],
  ])('refuses a wrong call: %#', async (more, message) => {
    await expect(queue('Double', more)).rejects.toMatchObject({
      name: 'ValidationError',
      message: expect.stringContaining(message),
    });
  });

  test('starts an endpoint that is at zero, and runs no more at once than the template allows', async () => {
    expect(local.program.stdout).toMatch(/Gated +starts on first call/);
    const [first, second] = [await queue('Gated', inline(1)), await queue('Gated', inline(2))];
    await local.program.waitFor(/running 1/);
    // The model has an idle worker, which a real-time call reaches while the second request stays in the queue.
    const overtaking = local.outputs('Gated', row(3));
    await local.program.waitFor(/running 3/);
    expect(local.program.stdout).not.toContain('running 2');
    write(gate, { open: '' });
    expect([await answerOf(first), await answerOf(second), await overtaking]).toEqual([[1], [2], { y: [3] }]);
    expect(local.program.stdout).toContain('[Gated] warning: it is asynchronous, so AWS refuses this real-time call');
  });
});

describe('smserve invoke --async', () => {
  const inputs = async (Prefix: string) =>
    (await s3.send(new ListObjectsV2Command({ Bucket: 'local-jobs', Prefix }))).KeyCount;

  test('uploads a large request, and prints its response', async () => {
    const before = await inputs('double/input/');
    const file = join(folder({ 'big.json': inline(3, 128_001).Body }), 'big.json');
    const { stdout, stderr } = await invoke('Double', file, '--async');
    expect([JSON.parse(stdout).outputs[0].data, await inputs('double/input/')]).toEqual([[6], before + 1]);
    expect(stderr).toMatch(/^Queued as \S+\. Waiting for s3:\/\/local-jobs\/double\/output\//);
  });

  test('takes a request that is in S3, and need not wait', async () => {
    await s3.send(new PutObjectCommand({ Bucket: 'local-jobs', Key: 'double/input/there', ...inline(7) }));
    const { stdout } = await invoke(
      'Double',
      's3://local-jobs/double/input/there',
      '--content-type',
      'application/json',
      '--no-wait',
    );
    expect(await answerOf({ OutputLocation: JSON.parse(stdout).outputLocation })).toEqual([14]);
  });

  test.each([
    [['Double', '--json', '{"inputs": []}', '--async'], /the request failed: .*'x'/],
    [['Gated', '--json', JSON.stringify(row(-1)), '--time-limit', '1'], /timed out after 1 s/],
    [['Live', '--json', '{}', '--async'], /not asynchronous; remove --async/],
    [['Double', '--json', '{}', '--no-wait', '--stream'], /cannot be used with/],
  ])('%j exits with the cause', async (args, message) => {
    expect(await invoke(...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  });

  test('refuses a file past 1 GB without reading it', async () => {
    const file = join(folder({ huge: '' }), 'huge');
    truncateSync(file, 2 ** 32 + 1);
    expect((await invoke('Double', file, '--async')).stderr).toContain('SageMaker allows 1073741824 at most');
  });

  test("elsewhere, finds the folder for requests in the endpoint's config", async () => {
    const control = new SageMakerClient({ endpoint: s3Url });
    const names = { ModelName: 'far', EndpointConfigName: 'far', EndpointName: 'far' };
    await control.send(new CreateModelCommand({ ...names, ExecutionRoleArn: 'arn:aws:iam::123456789012:role/r' }));
    await control.send(
      new CreateEndpointConfigCommand({
        ...names,
        ProductionVariants: [
          { VariantName: 'a', ModelName: 'far', InstanceType: 'ml.m5.large', InitialInstanceCount: 1 },
        ],
        AsyncInferenceConfig: { OutputConfig: { S3OutputPath: 's3://local-jobs/far/output/' } },
      }),
    );
    await control.send(new CreateEndpointCommand(names));
    const command = smserve('invoke', 'far', '-', '--async');
    const result = await run(command, { input: inline(1, 128_001).Body, env: { AWS_ENDPOINT_URL: s3Url } });
    expect([result.code, await inputs('far/input/')], result.stderr).toEqual([0, 1]);
  });
});

describe('with another S3', () => {
  test('stopping fails the requests that have no response yet', async () => {
    const other = await emulate(assembly, ['--only', 'Gated', '--cold'], { env: { AWS_ENDPOINT_URL_S3: s3Url } });
    const queued = [await queue('Gated', inline(-1), other), await queue('Gated', inline(-2), other)];
    expect(await other.program.stop('SIGINT')).toBe(0);
    for (const { FailureLocation } of queued) expect(await read(FailureLocation)).toContain('smserve local stopped');
  });

  test('an input past 1 GB fails by its length alone', async () => {
    const url = await listen((request, response) => {
      if (request.method === 'GET') response.writeHead(200, { 'content-length': 2 ** 30 + 1 }).flushHeaders();
      else request.resume().on('end', () => response.end());
    });
    const other = await emulate(assembly, ['--only', 'Gated', '--cold', '--s3-endpoint-url', url]);
    await queue('Gated', { InputLocation: 's3://local-shared/gated/input/huge' }, other);
    await expect.poll(() => other.program.stdout).toContain('The input is 1073741825 bytes');
  });

  test.each([
    [NO_S3, "run pip install 'moto[server]'"],
    [{ AWS_ENDPOINT_URL_S3: 'http://127.0.0.1:9' }, 'no S3 server is listening at http://127.0.0.1:9'],
  ])('without one, the start and each call say what to do: %#', async (env, message) => {
    const PATH = folder();
    const other = await emulate(assembly, ['--only', 'Gated', '--cold'], { env: { ...env, PATH } });
    expect(other.program.stdout).toContain(message);
    await expect(queue('Gated', inline(1), other)).rejects.toThrow(message);
  });
});
