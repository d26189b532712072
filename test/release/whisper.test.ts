// Whisper from the Hub on an asynchronous endpoint, from synthesis to a transcript.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { expect, test } from 'vitest';
import { PLATFORM_PAYLOAD_BYTES } from '../../core/base/platform';
import { ModelSource, SingleModelEndpoint } from '../../dist/lib';
import { startMoto } from '../support/aws';
import { emulate } from '../support/emulator';
import { folder } from '../support/files';
import { output, smserve } from '../support/processes';
import { CPU as instanceType, newStack } from '../support/stacks';

/** Read aloud, it is longer than the 30 seconds that Whisper hears at a time. */
const SPEECH = [
  'The weather is very nice today. We are going to the park with the children. After that we will have dinner at home.',
  'My brother works in a small shop near the river. He sells books and maps to people who visit the town.',
  'In the winter the roads are covered with snow. The train is often late, so we leave the house early in the morning.',
  'Last year we planted an apple tree in the garden. It has grown quickly, and the birds like to sit in it.',
  'Next summer the whole family will travel to the mountains. We hope to walk every day and sleep under the stars.',
].join(' ');

const wordsOf = (text: string) => text.toLowerCase().match(/[a-z]+/g);

test('whisper-tiny transcribes a queued recording of over 6 MB', { timeout: 900_000 }, async ({ skip }) => {
  const missing = ['flite', 'ffmpeg'].filter((tool) => spawnSync(tool, ['-h']).error);
  skip(missing.length > 0, `it needs ${missing.join(' and ')} on the PATH`);

  const [spoken, recording] = ['spoken.wav', 'recording.wav'].map((name) => join(folder(), name));
  await output(['flite', '-voice', 'rms', '-t', SPEECH, '-o', spoken]);
  await output(['ffmpeg', '-i', spoken, '-ar', '48000', '-ac', '2', recording]);
  expect(statSync(recording).size).toBeGreaterThan(PLATFORM_PAYLOAD_BYTES);

  const stack = newStack();
  new SingleModelEndpoint(stack, 'Whisper', {
    model: ModelSource.fromHuggingFace('openai/whisper-tiny', { revision: '169d4a4341b33bc18d8881c4b69c2e104e1cc0af' }),
    instanceType,
    asyncInference: { bucket: new Bucket(stack, 'Jobs') },
  });
  const { url } = await emulate(App.of(stack).synth().directory, ['--s3-endpoint-url', await startMoto()]);
  const { text } = JSON.parse(await output(smserve('invoke', 'Whisper', recording, '--async', '--endpoint-url', url)));
  expect(wordsOf(text)).toEqual(wordsOf(SPEECH));
});
