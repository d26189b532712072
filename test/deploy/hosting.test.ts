// The deploy function and `smserve diagnose` with components and variants, against `smserve local` and moto.
import { CloudWatchLogsClient, DescribeLogGroupsCommand } from '@aws-sdk/client-cloudwatch-logs';
import { App } from 'aws-cdk-lib';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { beforeAll, describe, expect, test } from 'vitest';
import { InferenceComponentEndpoint, ServerlessEndpoint, SingleModelEndpoint } from '../../dist/lib';
import { listen, putLog, startMoto } from '../support/aws';
import { type CallOptions, type DeployFunctions, deployFunctions } from '../support/deploy-function';
import { type Emulator, emulate } from '../support/emulator';
import { declare, ONE_WORKER, onnxModel, X_TO_Y } from '../support/models';
import { run, smserve } from '../support/processes';
import { row, serve } from '../support/server';
import { asset, CPU as instanceType, newStack } from '../support/stacks';

const [DOUBLE, TRIPLE] = ['double', 'triple'].map((name) => onnxModel('m', name, X_TO_Y + ONE_WORKER));
const expecting = (y: number) => ({
  samples: [{ body: JSON.stringify(row(1)), expectedAnswer: JSON.stringify({ outputs: [{ name: 'y', data: [y] }] }) }],
});

/** Both DescribeEndpoint and DescribeInferenceComponent, since moto's endpoints neither scale nor roll back. */
const described = (runs: string, CurrentCopyCount = 1) =>
  listen((_request, response) =>
    response.end(
      JSON.stringify({
        EndpointConfigName: runs,
        Specification: { ModelName: runs },
        RuntimeConfig: { CurrentCopyCount },
      }),
    ),
  );

let assembly: string;
let moto: string;
let local: Emulator;
let functions: DeployFunctions;

beforeAll(async () => {
  const stack = newStack();
  const logRetention = RetentionDays.ONE_WEEK;
  const pool = new InferenceComponentEndpoint(stack, 'Pool', {
    endpointName: 'pool',
    instanceType,
    maxInstances: 4,
    logRetention,
  });
  const autoScaling = { minCopies: 0, maxCopies: 1 };
  pool.addComponent('Asleep', { model: asset(DOUBLE), smokeTest: expecting(2), autoScaling });
  pool.addComponent('Wrong', { model: asset(TRIPLE), smokeTest: expecting(2) });
  const single = (id: string) =>
    new SingleModelEndpoint(stack, id, {
      endpointName: id.toLowerCase(),
      model: asset(DOUBLE),
      instanceType,
      smokeTest: expecting(2),
    });
  const split = single('Split');
  split.addVariant('B', { model: asset(TRIPLE), weight: 100, smokeTest: expecting(3) });
  split.addVariant('C', { model: asset(TRIPLE), weight: 0 });
  single('Shadowed').addShadowVariant('Next', { model: asset(TRIPLE), weight: 0.5 });
  new ServerlessEndpoint(stack, 'Rare', { endpointName: 'rare', model: asset(DOUBLE), smokeTest: expecting(2) });
  assembly = App.of(stack).synth().directory;
  [moto, local] = await Promise.all([startMoto(), emulate(assembly, ['--cold'])]);
  functions = await deployFunctions(assembly, 'Test', moto, { runtime: local.url, control: await described('new') });
});

const smoke = (id: string, options: CallOptions = {}, event = {}) =>
  functions.send(id, 'Custom::SmserveSmokeTest', event, options, {
    Config: 'new',
    ...(/Components/.test(id) && { Model: 'new' }),
  });

describe('the smoke test', () => {
  test('of a component waits for a copy to start, and tests that component alone', async () => {
    expect((await smoke('PoolComponentsAsleep')).printed).toEqual(['pool, component pool-asleep: passed']);
    expect((await smoke('PoolComponentsWrong')).Reason).toMatch(/^The smoke test failed on pool, component pool-wrong/);
  });

  test('of a component fails if SageMaker has gone back to the old model', async () => {
    const { Reason } = await smoke('PoolComponentsAsleep', { control: await described('old') });
    expect(Reason).toMatch(/runs the model old and not new.*smserve diagnose pool --component pool-asleep/s);
  });

  test('of a component with no copy passes only if its model is unchanged', async () => {
    const body = JSON.stringify({ Message: 'Inference Component has no capacity to process this request.' });
    const runtime = await listen((_request, response) =>
      response.writeHead(400, { 'x-amzn-ErrorType': 'ValidationError' }).end(body),
    );
    const options = { runtime, control: await described('new', 0), seconds: 2 };
    const unchanged = { RequestType: 'Update', OldResourceProperties: { Model: 'new' } };
    expect((await smoke('PoolComponentsAsleep', options, unchanged)).Status).toBe('SUCCESS');
    expect((await smoke('PoolComponentsAsleep', options)).Reason).toContain('time ran out');
  });

  test("of each variant reaches it whatever its weight, with the endpoint's samples but not their answers", async () => {
    const printed = [];
    for (const id of ['Split', 'SplitVariantsB', 'SplitVariantsC']) printed.push(...(await smoke(id)).printed);
    expect(printed).toEqual(['AllTraffic', 'B', 'C'].map((name) => `split, variant ${name}: passed`));
  });

  test('of a serverless endpoint waits out its cold start', async () => {
    expect((await smoke('Rare')).printed).toEqual(['rare: passed']);
  });
});

describe("a shadow variant's smoke test", () => {
  let streams = 0;
  /** SageMaker's part: every second request is copied to a real server, whose log goes to CloudWatch Logs. */
  async function copyingTo(files) {
    const server = await serve(files);
    let requests = 0;
    return listen(async (request, response) => {
      const { 'x-amzn-sagemaker-inference-id': id, 'x-amzn-sagemaker-target-variant': variant } = request.headers;
      if (++requests === 2 && !variant) {
        await server.invoke(row(1), { 'x-amzn-sagemaker-inference-id': String(id) });
        await server.waitFor(/shadow_test/);
        await putLog(moto, 'shadowed', `Next/i-${streams++}`, server.lines);
      }
      response.end('{}');
    });
  }

  test('reads from its log that it answered a copy', async () => {
    const { printed } = await smoke('ShadowedVariantsNext', { runtime: await copyingTo(TRIPLE) });
    expect(printed).toEqual(['shadowed, variant Next: passed']);
  });

  test('fails if it refuses what the production variant takes', async () => {
    const renamed = {
      'm/config.pbtxt': `backend: "identity"\n${declare('input', 'INPUT0', 'FP32')}${declare('output', 'OUTPUT0', 'FP32')}`,
    };
    const { Reason } = await smoke('ShadowedVariantsNext', { runtime: await copyingTo(renamed) });
    expect(Reason).toMatch(/variant Next: the container returned 400: .*INPUT0/);
  });

  test('says so if no copy shows', async () => {
    expect(await smoke('ShadowedVariantsNext', { seconds: 4 })).toMatchObject({
      Status: 'SUCCESS',
      printed: [expect.stringContaining('1 request went untested')],
    });
  });
});

describe('the preparation', () => {
  const update = (id: string, before: object, now = {}) => {
    const OldResourceProperties = { ...functions.resourceOf(id, 'Custom::SmservePreparation'), ...before };
    return functions.send(id, 'Custom::SmservePreparation', { RequestType: 'Update', OldResourceProperties }, {}, now);
  };
  const b = (more = {}) => ({
    AddedVariants: [{ Name: 'B', InstanceType: 'ml.c5.large', IsScaled: 'false', MinInstances: '1', ...more }],
  });
  const [scaled, none] = [b({ IsScaled: 'true' }), { AddedVariants: undefined }];

  test("gives a component's own log group the endpoint's retention", async () => {
    await functions.send('PoolComponentsWrong', 'Custom::SmservePreparation');
    const command = new DescribeLogGroupsCommand({ logGroupNamePrefix: '/aws/sagemaker/InferenceComponents/' });
    expect((await new CloudWatchLogsClient({ endpoint: moto }).send(command)).logGroups).toMatchObject([
      { logGroupName: '/aws/sagemaker/InferenceComponents/pool-wrong', retentionInDays: 7 },
    ]);
  });

  test.each([
    ['removing a scaled variant', 'Split', scaled, none, 'cannot remove the variant B of split while it is scaled'],
    [
      "a scaled variant's new type",
      'Split',
      scaled,
      b({ InstanceType: 'ml.m5.large' }),
      'from ml.c5.large to ml.m5.large',
    ],
    [
      'a count that would be ignored',
      'Split',
      b(),
      { ...b({ MinInstances: '3' }), IsScaled: 'true' },
      'at 1 instances and not 3',
    ],
    ['a new variant under guardrails', 'Split', none, { ...b(), HasGuardrails: 'true' }, 'needs the same variants'],
    ['going serverless', 'Rare', { InstanceType: 'ml.c5.large' }, {}, 'into a serverless endpoint'],
    [
      'a new variant as the guardrails go',
      'Split',
      { ...none, HasGuardrails: 'true' },
      b(),
      'only the updateStrategy removed',
    ],
    [
      'moving a component',
      'PoolComponentsWrong',
      { EndpointName: 'old', Identity: 'old' },
      {},
      'Give it a new componentName',
    ],
    ['renaming one in place', 'PoolComponentsWrong', { ComponentName: 'old' }, {}, 'Give addComponent a new id'],
    [
      'taking up components',
      'Pool',
      { Components: undefined },
      {},
      'between a model of its own and inference components',
    ],
    [
      'a type too small for the copies',
      'Pool',
      { Components: '{"reserved": {"cores": 8}}' },
      {},
      'more cores than ml.c7i.xlarge',
    ],
  ])('refuses %s', async (_title, id, before, now, message) => {
    expect(await update(id, before, now)).toMatchObject({ Status: 'FAILED', Reason: expect.stringContaining(message) });
  });

  test('lets a component be renamed by replacement, and its endpoint change', async () => {
    expect((await update('PoolComponentsWrong', { ComponentName: 'old', Identity: 'old' })).Status).toBe('SUCCESS');
    expect((await update('Pool', { InstanceType: 'ml.c7i.8xlarge' })).Status).toBe('SUCCESS');
  });

  test.each([
    ['adding a scaled variant', none, scaled],
    ['removing a fixed one', b(), none],
    ['a new count where nothing is scaled', b(), b({ MinInstances: '3' })],
    ['the same variants under guardrails', b(), { ...b(), HasGuardrails: 'true' }],
  ])('allows %s', async (_title, before, now) => {
    expect((await update('Split', before, now)).Status).toBe('SUCCESS');
  });
});

test('smserve diagnose finds the component or the variant that failed, or reads the one that is named', async () => {
  const [healthy, failed] = [['{"event":"ready"}'], ["ModuleNotFoundError: No module named 'librosa'"]];
  await putLog(moto, { componentName: 'pool-asleep' }, 'AllTraffic/i-1', healthy);
  await putLog(moto, { componentName: 'pool-wrong' }, 'AllTraffic/i-1', failed);
  await putLog(moto, 'split', 'B/i-1', failed);
  await putLog(moto, 'split', 'AllTraffic/i-2', healthy);
  const diagnose = async (...args: string[]) =>
    (await run(smserve('diagnose', ...args, '--app', assembly, '--endpoint-url', moto))).stdout;
  expect(await diagnose('Pool')).toMatch(/^Read 1 stream of pool-wrong, and the logs of 1 other;.*'librosa'/s);
  expect(await diagnose('Pool', '--component', 'Asleep')).toMatch(/^Read 1 stream of pool-asleep;.*found no cause/s);
  expect(await diagnose('Split')).toMatch(/^Read 1 stream of split\/B.*'librosa'/s);
  expect(await diagnose('split', '--variant', 'C')).toContain('has no streams of the variant C');
});
