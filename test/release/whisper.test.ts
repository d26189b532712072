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

const SPEECH =
  'The weather is very nice today. We are going to the park with the children. After that we will have dinner at home.';

const wordsOf = (text: string) => text.toLowerCase().match(/[a-z]+/g);

test('whisper-tiny transcribes a queued recording of over 6 MB', { timeout: 900_000 }, async ({ skip }) => {
  const missing = ['flite', 'ffmpeg'].filter((tool) => spawnSync(tool, ['-h']).error);
  skip(missing.length > 0, `it needs ${missing.join(' and ')} on the PATH`);

  const [spoken, recording] = ['spoken.wav', 'recording.wav'].map((name) => join(folder(), name));
  await output(['flite', '-voice', 'rms', '-t', SPEECH, '-o', spoken]);
  // Whisper hears 30 seconds at a time, so the size comes from the sample format and not from the length.
  await output(['ffmpeg', '-i', spoken, '-ar', '192000', '-ac', '2', '-c:a', 'pcm_s32le', recording]);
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
