// The example app, from the real CDK CLI through `smserve local` to real clients.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { type Emulator, emulate } from '../support/emulator';
import { folder, ROOT, SAMPLES } from '../support/files';
import { output, type RunOptions, run, smserve } from '../support/processes';

// What scikit-learn itself predicts for the samples, as train.py recorded it.
const EXPECTED = JSON.parse(readFileSync(join(SAMPLES, 'expected.json'), 'utf8'));
const expected = (model: string) =>
  EXPECTED[model].map(({ digit, confidence }) => ({ digit, confidence: expect.closeTo(confidence, 4) }));

let local: Emulator;
beforeAll(async () => {
  const assembly = folder();
  const env = { CDK_HOME: folder(), CDK_VALIDATION: undefined, CDK_DOCKER: 'false' };
  const strict = '@aws-cdk/core:validateAgainstDefaultRules=true';
  await output(
    ['npx', 'cdk', 'synth', '--quiet', '--no-notices', '--no-lookups', '--context', strict, '--output', assembly],
    { cwd: ROOT, env },
  );
  local = await emulate(assembly);
});

describe('the AWS SDK', () => {
  test('reads every PNG sample correctly through the ensemble', async () => {
    const digits = [...new Array(10).keys()];
    const answers = await Promise.all(
      digits.map((digit) =>
        local.outputs('Digits', readFileSync(join(SAMPLES, `${digit}.png`)), { ContentType: 'image/png' }),
      ),
    );
    expect(answers.map(({ digit, confidence }) => ({ digit: digit[0], confidence: confidence[0] }))).toEqual(
      expected('neural'),
    );
    expect(answers.map(({ digit }) => digit[0])).toEqual(digits);
  });

  test.each([
    ['Classifier', undefined, 'neural'],
    ['Rivals', 'neural.tar.gz', 'neural'],
    ['Rivals', 'linear.tar.gz', 'linear'],
  ])("gets scikit-learn's answers from %s %s", async (endpoint, TargetModel, model) => {
    const { probabilities } = await local.outputs(endpoint, readFileSync(join(SAMPLES, 'all.npy')), {
      ContentType: 'application/x-npy',
      TargetModel,
    });
    const rows = Array.from({ length: 10 }, (_, index) => probabilities.slice(index * 10, index * 10 + 10));
    expect(rows.map((row) => ({ digit: row.indexOf(Math.max(...row)), confidence: Math.max(...row) }))).toEqual(
      expected(model),
    );
  });
});

test('boto3 works unchanged, with its own exceptions', async () => {
  const script = `
import boto3, json
client = boto3.client("sagemaker-runtime")
reply = client.invoke_endpoint(EndpointName="Digits", ContentType="image/png", Body=open("4.png", "rb"))
print(json.load(reply["Body"])["outputs"][0]["data"])
try:
    client.invoke_endpoint(EndpointName="Classifier", Body=b"{}")
except client.exceptions.ModelError as error:
    print(error.response["OriginalStatusCode"], error.response["Error"]["Message"][:27])
try:
    client.invoke_endpoint(EndpointName="Rivals", Body=b"{}")
except client.exceptions.ValidationError as error:
    print(error.response["ResponseMetadata"]["HTTPStatusCode"])
`;
  const printed = await output(['python3', '-c', script], {
    cwd: SAMPLES,
    env: { AWS_ENDPOINT_URL: local.url, AWS_DEFAULT_REGION: 'us-east-1' },
  });
  expect(printed.split('\n')).toEqual(['[4]', '400 Received client error (400)', '400']);
});

describe('smserve invoke', () => {
  const NO_AWS = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined, AWS_REGION: undefined };
  const invoke = (args: string[], options: RunOptions = {}) =>
    run(smserve('invoke', '--endpoint-url', local.url, ...args), { cwd: SAMPLES, env: NO_AWS, ...options });
  const firstOutput = async (...request: Parameters<typeof invoke>) =>
    JSON.parse((await invoke(...request)).stdout).outputs[0];
  const blank = { inputs: [{ name: 'pixels', datatype: 'FP32', shape: [1, 1, 8, 8], data: new Array(64).fill(1) }] };

  test('sends an image, from a file, from standard input or as a named input', async () => {
    expect((await firstOutput(['Digits', '7.png'])).data).toEqual([7]);
    expect((await firstOutput(['Digits', '-'], { input: readFileSync(join(SAMPLES, '3.png')) })).data).toEqual([3]);
    expect((await firstOutput(['Digits', '--input', 'image=5.png'])).data).toEqual([5]);
  });

  test('sends .npy and JSON, to a target model or a model inside the archive', async () => {
    expect((await firstOutput(['Rivals', 'all.npy', '--target-model', 'linear.tar.gz'])).shape).toEqual([10, 10]);
    expect((await firstOutput(['Digits', '--input', 'pixels=all.npy', '--model', 'classifier'])).shape).toEqual([
      10, 10,
    ]);
    expect(
      (await firstOutput(['Classifier', join(folder({ request: JSON.stringify(blank) }), 'request')])).shape,
    ).toEqual([1, 10]);
  });

  test('shows a binary answer as JSON, or saves it as it is', async () => {
    const binary = JSON.stringify({ ...blank, parameters: { binary_data_output: true } });
    expect(await firstOutput(['Classifier', '--json', binary])).toEqual(
      await firstOutput(['Classifier', '--json', JSON.stringify(blank)]),
    );
    const file = join(folder(), 'answer');
    await invoke(['Classifier', '--json', binary, '-o', file]);
    expect(readFileSync(file, 'latin1')).toContain('"binary_data_size":40');
  });

  test.each([
    [
      ['Digits', '--text', 'hello'],
      "the endpoint responded with 400: ensemble 'digits': model 'decode': input 'image' takes a JPEG",
    ],
    [['Digit', '7.png'], "did you mean 'Digits'?"],
    [['Digits'], 'give exactly one of FILE'],
    [['Digits', 'absent.png'], 'cannot read absent.png'],
    [['Digits', '7.png', '--endpoint-url', 'http://127.0.0.1:9'], 'nothing is listening at http://127.0.0.1:9'],
  ])('fails on %j', async (args, message) => {
    expect(await invoke(args)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });
});

test('the program behind npm start prints the predictions and exits, with no Python on its path', async () => {
  const printed = await output([process.execPath, join(ROOT, 'dist/examples/digits/demo.js')], {
    cwd: folder(),
    env: { PATH: folder() },
  });
  expect(printed).toMatch(/7\.png +7 \(94\.1%\) +7 \(94\.1%\) +7 \(94\.1%\) +7 \(83\.3%\)/);
});
