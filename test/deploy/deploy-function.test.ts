// The Lambda function as synthesis stages it, run in this process against `smserve local` and moto.

import { join } from 'node:path';
import { CloudWatchLogsClient, DescribeLogGroupsCommand } from '@aws-sdk/client-cloudwatch-logs';
import { CreateBucketCommand, GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { App } from 'aws-cdk-lib';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { beforeAll, describe, expect, test } from 'vitest';
import { ModelSource, MultiModelEndpoint, SingleModelEndpoint, UpdateStrategy } from '../../dist/lib';
import { listen, proxy, putLog, startMoto } from '../support/aws';
import { type CallOptions, type DeployFunctions, deployFunctions } from '../support/deploy-function';
import { type Emulator, emulate } from '../support/emulator';
import { EXAMPLE_MODELS, folder, SAMPLES, write } from '../support/files';
import { declare, ONE_WORKER, onnxModel, pythonModel, waitForFile, X_TO_Y } from '../support/models';
import { output, smserve } from '../support/processes';
import { row } from '../support/server';
import { asset, CPU, newStack } from '../support/stacks';

const DOUBLE = onnxModel('m', 'double', X_TO_Y + ONE_WORKER);
const python = (body: string, initialize = 'pass', config = X_TO_Y) =>
  pythonModel('m', body, config + ONE_WORKER, initialize);
const UNLOADABLE = python('return x', '__import__("lib" + "rosa")');
const sample = (expectedAnswer?: unknown, more = {}) => ({
  body: JSON.stringify(row(2)),
  expectedAnswer: expectedAnswer && JSON.stringify(expectedAnswer),
  ...more,
});
const y = (...data: number[]) => ({ outputs: [{ name: 'y', data }] });

/** SageMaker's DescribeEndpoint, since moto's endpoints can neither scale to zero nor roll back. */
const described = (EndpointConfigName: string, CurrentInstanceCount = 1, FailureReason?: string) =>
  listen((_request, response) =>
    response.end(JSON.stringify({ EndpointConfigName, FailureReason, ProductionVariants: [{ CurrentInstanceCount }] })),
  );

const gate = folder();
let moto: string;
let s3: S3Client;
let local: Emulator;
let functions: DeployFunctions;

beforeAll(async () => {
  const stack = newStack();
  const bucket = Bucket.fromBucketName(stack, 'Bucket', 'data');
  const single = (endpointName: string, files, more = {}) =>
    new SingleModelEndpoint(stack, endpointName, { endpointName, model: asset(files), instanceType: CPU, ...more });
  const many = (endpointName: string, props) =>
    new MultiModelEndpoint(stack, endpointName, { endpointName, instanceType: CPU, ...props });

  single('guessed', DOUBLE, {
    logRetention: RetentionDays.ONE_WEEK,
    autoScaling: { maxInstances: 2, concurrentRequests: 4 },
  });
  single('wrongsize', onnxModel('m', 'fixed'), { environment: { SMSERVE_MAX_BODY_MB: '0.00001' } });
  single('latefault', python('from os import absent'));
  single('refuses', python('raise ValueError("zeros will not do")'), { logRetention: RetentionDays.INFINITE });
  single('hangs', python(`${waitForFile(join(gate, 'open'))}\nreturn x`));
  single('crashes', python('os.abort()'));
  single('wrong', DOUBLE, {
    smokeTest: { samples: [sample(y(4.001)), sample(y(4.1), { tolerance: 0.1 }), sample(y(5))] },
  });
  single('fails', python('raise ValueError("cancelled " + "é" * 5000)'), { smokeTest: { samples: [sample()] } });
  const warmUp =
    'model_warmup { name: "w" batch_size: 1 inputs { key: "x" value { data_type: TYPE_FP32 dims: 2 input_data_file: "x" } } }\n';
  single('warm', {
    ...python('print("got", x.tolist()); return x', 'pass', X_TO_Y + warmUp),
    'm/warmup/x': Buffer.from(Float32Array.of(3, 4).buffer),
  });
  single(
    'halves',
    python('print("got", x.dtype); return x', 'pass', declare('input', 'x', 'FP16') + declare('output', 'y', 'FP16')),
  );
  single('queued', DOUBLE, { asyncInference: { bucket }, smokeTest: { samples: [sample(y(4))] } });
  single('asleep', DOUBLE, { asyncInference: { bucket }, autoScaling: { minInstances: 0, maxInstances: 1 } });
  const seven = { file: join(SAMPLES, '7.png'), expectedAnswer: '{"outputs": [{"name": "digit", "data": [7]}]}' };
  single(
    'digits',
    {},
    { model: ModelSource.fromAsset(join(EXAMPLE_MODELS, 'pipeline')), smokeTest: { samples: [seven] } },
  );
  const [double, triple] = [asset(DOUBLE), asset(onnxModel('m', 'triple', X_TO_Y))];
  many('many', {
    models: { 'a.tar.gz': double, 'b.tar.gz': double, 'c.tar.gz': asset(UNLOADABLE), 'd.tar.gz': triple },
    preloadModels: ['a.tar.gz'],
    smokeTest: { maxTargetModels: 2, samples: [sample(y(4)), sample(y(6), { targetModel: 'd.tar.gz' })] },
  });
  many('broken', { models: { 'a.tar.gz': double, 'b.tar.gz': asset(UNLOADABLE) } });
  many('stored', { bucket, prefix: 'models', smokeTest: { maxTargetModels: 2 } });
  single('stepped', DOUBLE, { instanceCount: 2, updateStrategy: UpdateStrategy.canary() });
  const assembly = App.of(stack).synth().directory;

  const stored = folder();
  for (const name of ['a', 'b']) await output(smserve('pack', folder(DOUBLE), '-o', join(stored, `${name}.tar.gz`)));
  [moto, local] = await Promise.all([
    startMoto(),
    emulate(assembly, ['--model', `stored=${stored}`, '--time-limit', '4']),
  ]);
  s3 = new S3Client({ endpoint: moto, forcePathStyle: true });
  await s3.send(new CreateBucketCommand({ Bucket: 'data' }));
  functions = await deployFunctions(assembly, 'Test', moto, { runtime: local.url, control: await described('new') });
});

const smoke = (endpoint: string, event = {}, options: CallOptions = {}) =>
  functions.send(endpoint, 'Custom::SmserveSmokeTest', event, options, { Config: 'new' });
const prepare = (endpoint: string, event = {}, options: CallOptions = {}) =>
  functions.send(endpoint, 'Custom::SmservePreparation', event, options);

describe('a generated request', () => {
  test('passes, and the response is one that CloudFormation takes', async () => {
    expect(await smoke('guessed')).toMatchObject({
      Status: 'SUCCESS',
      StackId: 's',
      RequestId: 'r',
      LogicalResourceId: 'l',
      type: undefined,
      printed: ['guessed: passed'],
    });
  });

  test('must succeed where any working model accepts it', async () => {
    const { Status, Reason } = await smoke('wrongsize');
    expect([Status, Reason]).toEqual(['FAILED', expect.stringContaining('give a real one in smokeTest.samples')]);
  });

  test('fails on a fault that no request could avoid', async () => {
    const { Status, Reason } = await smoke('latefault');
    expect([Status, Reason]).toEqual(['FAILED', expect.stringContaining("cannot import name 'absent'")]);
  });

  test('fails if it kills the worker, which the health check does not show', async () => {
    const { Status, Reason } = await smoke('crashes');
    expect([Status, Reason]).toEqual(['FAILED', expect.stringMatching(/killed by SIGABRT.*smokeTest.samples/s)]);
  });

  test('may be refused', async () => {
    expect(await smoke('refuses')).toMatchObject({
      Status: 'SUCCESS',
      printed: [expect.stringContaining('refused a generated request with 500')],
    });
  });

  test("has the model's warm-up data, and any datatype", async () => {
    for (const name of ['warm', 'halves']) expect((await smoke(name)).printed).toEqual([`${name}: passed`]);
    await expect.poll(() => local.program.stdout.match(/got \[\[3.0, 4.0\]\]/g)).toHaveLength(2);
    await local.program.waitFor(/got float16/);
  });

  test('fails if there is no response, with the cause from the log', async () => {
    await putLog(moto, 'hangs', 'i-1', ['starting', 'RuntimeError: CUDA out of memory. Tried to allocate 2 GiB']);
    const { Status, Reason } = await smoke('hangs');
    write(gate, { open: '' });
    expect(Status).toBe('FAILED');
    expect(Reason).toMatch(
      /^The smoke test failed on hangs: no response: .*\nCause: the GPU's memory ran out\nEvidence:\n {2}2: RuntimeError.*\nFix: /,
    );
  });

  test.each([
    [500, '{"type": "InternalServerException", "message": "Worker died."}', 'FAILED'],
    [502, '<html>Bad Gateway</html>', 'FAILED'],
    [404, 'Could not find valid base path', 'FAILED'],
    [400, '{"error": "Missing \'inputs\' or \'instances\' key"}', 'SUCCESS'],
  ])("is judged by what AWS's containers say: %d %s", async (OriginalStatusCode, OriginalMessage, Status) => {
    const body = JSON.stringify({ OriginalStatusCode, OriginalMessage });
    const runtime = await listen((_request, response) =>
      response.writeHead(424, { 'x-amzn-ErrorType': 'ModelError' }).end(body),
    );
    expect((await smoke('guessed', {}, { runtime })).Status).toBe(Status);
  });

  test('waits for its new policy to apply', async () => {
    let refusals = 4;
    const runtime = await proxy(local.url, () => (refusals-- > 0 ? ['AccessDeniedException', 403] : undefined));
    expect((await smoke('guessed', {}, { runtime })).Status).toBe('SUCCESS');
  });

  test('fails if an archive does not load', async () => {
    const { Status, Reason } = await smoke('broken');
    expect(Status).toBe('FAILED');
    expect(Reason).toMatch(
      /on broken, model 'b.tar.gz': the container returned 500: .*failed to load.*\nCause: the model's code imports 'librosa'/,
    );
  });
});

describe('a sample', () => {
  test('from a file passes with its expected response', async () => {
    expect((await smoke('digits')).Status).toBe('SUCCESS');
  });

  test('fails on a response beyond its tolerance', async () => {
    const { Reason, printed } = await smoke('wrong');
    expect(printed.slice(0, 3)).toEqual(['wrong: passed', 'wrong: passed', 'wrong: failed']);
    expect(Reason).toBe("The smoke test failed on wrong: outputs['y'].data[0] is 4, and 5 was expected");
  });

  test("fails on any error, with a reason that fits the response and that the CDK's CLI shows", async () => {
    const { Status, Reason, size } = await smoke('fails');
    expect([Status, size <= 4096]).toEqual(['FAILED', true]);
    expect(Reason).toMatch(/the container returned 500: .*ValueError: canceled é/);
  });
});

describe('a multi-model endpoint', () => {
  const tested = (printed: string[]) => printed.map((line) => /'(.*)': (passed|it is up)/.exec(line)?.[1]);

  test('is tested up to the cap and where a sample says, with preloaded archives last', async () => {
    expect(tested((await smoke('many')).printed)).toEqual(['b.tar.gz', 'd.tar.gz', 'a.tar.gz']);
  });

  test('in a bucket has its archives listed', async () => {
    for (const name of ['README.md', 'a.tar.gz', 'b.tar.gz', 'c.tar.gz'])
      await s3.send(new PutObjectCommand({ Bucket: 'data', Key: `models/${name}`, Body: 'x' }));
    expect(tested((await smoke('stored')).printed)).toEqual(['a.tar.gz', 'b.tar.gz']);
  });

  test('is waited for while a model loads, but not for ever', async () => {
    let refusals = 5;
    const runtime = await proxy(local.url, () => (refusals-- > 0 ? ['ModelNotReadyException', 429] : undefined));
    expect((await smoke('many', {}, { runtime })).Status).toBe('SUCCESS');
    refusals = 1e9;
    expect((await smoke('many', {}, { runtime, seconds: 4 })).Reason).toContain("model 'b.tar.gz': time ran out");
  });
});

describe('an asynchronous endpoint', () => {
  /**
   * SageMaker's queue: it reads the request from the bucket, sends it to the emulator, and writes what `result` makes
   * of the response.
   */
  const queue = (result: (response: string) => [folder: string, content: string] | undefined) =>
    listen(async ({ headers }, response) => {
      const Key = String(headers['x-amzn-sagemaker-inputlocation']).replace('s3://data/', '');
      const body = await (await s3.send(new GetObjectCommand({ Bucket: 'data', Key }))).Body.transformToByteArray();
      const place = (name: string) => Key.replace('input/smoke-test', name);
      response
        .writeHead(202, {
          'x-amzn-sagemaker-outputlocation': `s3://data/${place('output')}`,
          'x-amzn-sagemaker-failurelocation': `s3://data/${place('failure')}`,
        })
        .end('{}');
      const invoked = await local.send('queued', body, {
        ContentType: String(headers['x-amzn-sagemaker-content-type']),
      });
      const [name, Body] = result(invoked.Body.transformToString()) ?? [];
      if (name) await s3.send(new PutObjectCommand({ Bucket: 'data', Key: place(name), Body }));
    });

  test('is called through its bucket', async () => {
    expect((await smoke('queued', {}, { runtime: await queue((response) => ['output', response]) })).printed).toEqual([
      'queued: passed',
    ]);
    const failure = "Received server error (500) with message ModuleNotFoundError: No module named 'cv2'";
    expect((await smoke('queued', {}, { runtime: await queue(() => ['failure', failure]) })).Reason).toContain(
      'add opencv-python-headless',
    );
  });

  test('fails with no response, unless it is scaled to zero and only the test has changed', async () => {
    const runtime = await queue(() => undefined);
    const after = (Config: string) => ({ RequestType: 'Update', OldResourceProperties: { Config } });
    const status = async (endpoint: string, event: object, instances: number) =>
      (await smoke(endpoint, event, { runtime, control: await described('new', instances), seconds: 2 })).Status;
    expect(await status('queued', {}, 1)).toBe('FAILED');
    expect(await status('asleep', after('old'), 0)).toBe('FAILED');
    expect(await status('asleep', after('new'), 1)).toBe('FAILED');
    expect(await status('asleep', after('new'), 0)).toBe('SUCCESS');
  });
});

describe('the config that the endpoint runs', () => {
  test("fails the test if it is the old one, with SageMaker's reason", async () => {
    const { Status, Reason } = await smoke('guessed', {}, { control: await described('old', 1, 'an alarm went off') });
    expect(Status).toBe('FAILED');
    expect(Reason).toMatch(
      /runs the config old and not new, so SageMaker has rolled the update back.*an alarm went off/,
    );
  });

  test('is asked for again while the new policy does not apply, and goes unchecked where it cannot be learned', async () => {
    let refusals = 2;
    const control = await proxy(await described('old'), () =>
      refusals-- > 0 ? ['AccessDeniedException', 400] : undefined,
    );
    expect((await smoke('guessed', {}, { control })).Status).toBe('FAILED');
    expect((await smoke('guessed', {}, { control: moto })).printed).toEqual([
      expect.stringContaining('cannot be described'),
      'guessed: passed',
    ]);
  });
});

test('a rollback and a delete pass without a test, so that they cannot leave the stack stuck', async () => {
  const old = { Config: 'old' };
  const { PhysicalResourceId } = await smoke(
    'guessed',
    { ResourceProperties: old },
    { control: await described('old') },
  );
  const update = { RequestType: 'Update', PhysicalResourceId };
  expect(await smoke('wrong', update)).toMatchObject({ Status: 'FAILED', PhysicalResourceId });
  for (const event of [
    { ...update, ResourceProperties: old },
    { RequestType: 'Delete', PhysicalResourceId },
  ])
    expect(await smoke('wrong', event)).toMatchObject({ Status: 'SUCCESS', PhysicalResourceId, printed: [] });
});

test('a failing canary fails the invocation of the function', async () => {
  expect(await functions.invoke('guessed', { source: 'aws.events' })).toEqual(['guessed: passed']);
  await expect(functions.invoke('wrong', { source: 'aws.events' })).rejects.toThrow('5 was expected');
});

test('a response that CloudFormation refuses fails the invocation, with the cause', async () => {
  const ResponseURL = await listen((_request, response) => response.writeHead(403).end());
  await expect(smoke('queued', { RequestType: 'Delete', ResponseURL })).rejects.toMatchObject({
    message: 'cannot respond to CloudFormation: status 403',
    cause: { message: 'status 403' },
  });
});

describe('before the endpoint changes', () => {
  const retention = async (name: string) => {
    const command = new DescribeLogGroupsCommand({ logGroupNamePrefix: `/aws/sagemaker/Endpoints/${name}` });
    return (await new CloudWatchLogsClient({ endpoint: moto }).send(command)).logGroups.map(
      (group) => group.retentionInDays,
    );
  };

  test('the log group gets its retention, whether or not it exists, and outlives the stack', async () => {
    for (const RequestType of ['Create', 'Create', 'Delete'])
      expect((await prepare('guessed', { RequestType })).Status).toBe('SUCCESS');
    expect((await prepare('refuses')).Status).toBe('SUCCESS');
    expect([await retention('guessed'), await retention('refuses')]).toEqual([[7], [undefined]]);
  });

  test("a change of a scaled endpoint's type is refused, with the two ways to make it", async () => {
    const now = functions.resourceOf('guessed', 'Custom::SmservePreparation');
    const from = async (before: object) =>
      prepare('guessed', {
        RequestType: 'Update',
        PhysicalResourceId: 'p',
        OldResourceProperties: { ...now, InstanceType: 'ml.g5.xlarge', ...before },
      });
    expect((await from({})).Reason).toMatch(
      /from ml.g5.xlarge to ml.c7i.xlarge while it is scaled.*no autoScaling.*new endpointName/,
    );
    for (const before of [{ IsScaled: 'false' }, { EndpointName: 'other' }, now])
      expect((await from(before)).Status).toBe('SUCCESS');
  });

  test('a stepped update of one instance is refused, with the two deploys that make it', async () => {
    const now = functions.resourceOf('stepped', 'Custom::SmservePreparation');
    const from = async (MinInstances: string | undefined, running: number) =>
      prepare(
        'stepped',
        { RequestType: 'Update', OldResourceProperties: { ...now, MinInstances } },
        { control: await described('old', running) },
      );
    // A stack of the first release has no such property.
    for (const before of ['1', undefined])
      expect((await from(before, 1)).Reason).toMatch(
        /has 1 now, so nothing was changed. Deploy once with 2 instances and no updateStrategy.*then with UpdateStrategy.canary/,
      );
    expect([(await from('1', 3)).Status, (await from('2', 2)).Status]).toEqual(['SUCCESS', 'SUCCESS']);
  });
});
