import { expect } from 'vitest';
import { emulateExample } from './examples';
import { folder } from './files';
import { serve } from './server';

export const SENTIMENT = 'distilbert/distilbert-base-uncased-finetuned-sst-2-english';

/** The example must serve its model offline, and answer as a server that downloads the same by HF_MODEL_ID. */
export async function checkHubExample(variables: Record<string, string> = {}) {
  const request = { inputs: ['I loved it', 'What a waste of time'] };
  const local = await emulateExample('hugging-face', { env: { ...variables, HF_HUB_OFFLINE: '1' } });
  const answer = JSON.parse((await local.send('Sentiment', request)).Body.transformToString());
  expect(answer).toEqual(['POSITIVE', 'NEGATIVE'].map((label) => ({ label, score: expect.closeTo(1, 2) })));
  await local.program.stop();
  const downloaded = await serve(folder(), {
    ...variables,
    SAGEMAKER_MODEL_SERVER_WORKERS: '1',
    HF_MODEL_ID: SENTIMENT,
  });
  expect((await downloaded.invoke(request)).json).toEqual(
    answer.map(({ label, score }) => ({ label, score: expect.closeTo(score, 5) })),
  );
}
