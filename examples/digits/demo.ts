// `npm start`: synthesises the example, serves it with `smserve local`, and calls it as any AWS client would.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import {
  InvokeEndpointCommand,
  type InvokeEndpointCommandInput,
  SageMakerRuntimeClient,
} from '@aws-sdk/client-sagemaker-runtime';
import { App } from 'aws-cdk-lib';
import { DigitsStack, EXAMPLE_DIRECTORY } from './stack';

const SMSERVE = resolve(__dirname, '../../smserve/smserve.js');
const DIGITS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];

type Outputs = Record<string, number[] | undefined>;

function sample(name: string): Buffer {
  return readFileSync(join(EXAMPLE_DIRECTORY, 'samples', name));
}

function prediction(digit = Number.NaN, confidence = Number.NaN): string {
  return `${digit} (${(confidence * 100).toFixed(1)}%)`;
}

/** Shows the emulator's output, and resolves with its address once every endpoint is ready. */
function addressOf(emulator: ChildProcess): Promise<string> {
  return new Promise((resolveAddress, reject) => {
    createInterface({ input: emulator.stdout as Readable }).on('line', (line) => {
      if (line.startsWith('[')) console.log(`  ${line}`);
      if (line.startsWith('Listening on ')) resolveAddress(line.slice('Listening on '.length));
    });
    emulator.once('exit', () => reject(new Error('smserve local stopped; its reason is above')));
  });
}

async function predict(endpoint: string): Promise<Record<string, string[]>> {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };
  const client = new SageMakerRuntimeClient({ endpoint, region: 'us-east-1', credentials, defaultsMode: 'standard' });
  const invoke = async (input: InvokeEndpointCommandInput): Promise<Outputs> => {
    const { Body } = await client.send(new InvokeEndpointCommand(input));
    const outputs: { name: string; data: number[] }[] = JSON.parse(Body.transformToString()).outputs;
    return Object.fromEntries(outputs.map(({ name, data }) => [name, data]));
  };
  const fromImage = async (digit: number): Promise<string> => {
    const outputs = await invoke({ EndpointName: 'Digits', ContentType: 'image/png', Body: sample(`${digit}.png`) });
    return prediction(outputs.digit?.[0], outputs.confidence?.[0]);
  };
  const fromPixels = async (EndpointName: string, TargetModel?: string): Promise<string[]> => {
    const { probabilities = [] } = await invoke({
      EndpointName,
      TargetModel,
      ContentType: 'application/x-npy',
      Body: sample('all.npy'),
    });
    const rows = DIGITS.map((digit) => probabilities.slice(digit * 10, digit * 10 + 10));
    return rows.map((row) => prediction(row.indexOf(Math.max(...row)), Math.max(...row)));
  };
  return {
    Sample: DIGITS.map((digit) => `${digit}.png`),
    Digits: await Promise.all(DIGITS.map(fromImage)),
    Classifier: await fromPixels('Classifier'),
    'Rivals: neural': await fromPixels('Rivals', 'neural.tar.gz'),
    'Rivals: linear': await fromPixels('Rivals', 'linear.tar.gz'),
  };
}

function printTable(columns: Record<string, string[]>): void {
  const rows = [
    Object.keys(columns),
    ...DIGITS.map((row) => Object.values(columns).map((column) => column[row] ?? '')),
  ];
  console.log(
    `\n${rows
      .map(
        (cells) =>
          `  ${cells
            .map((cell) => cell.padEnd(16))
            .join('')
            .trimEnd()}`,
      )
      .join('\n')}\n`,
  );
}

async function main(): Promise<void> {
  console.log('Synthesising three endpoints for ml.g5.xlarge');
  const app = new App({ outdir: 'cdk.out' });
  new DigitsStack(app, 'DigitsExample');
  const assembly = app.synth();

  console.log('Serving them on this machine');
  const emulator = spawn(process.execPath, [SMSERVE, 'local', assembly.directory, '--port', '0'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const closed = once(emulator, 'close');
  try {
    printTable(await predict(await addressOf(emulator)));
  } finally {
    emulator.kill('SIGTERM');
    await closed;
  }
  console.log('To keep them running:  npx smserve local');
  console.log('Then, to call one:     npx smserve invoke Digits examples/digits/samples/7.png --local');
}

main().catch((error: unknown) => {
  console.error(error);
  process.exitCode = 1;
});
