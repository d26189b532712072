// What each container adds to streaming. test/runtime/handler-streams.test.ts covers what they share.
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { folder, write } from '../support/files';
import { savedModel, WITH_FORESTS, WITH_TENSORFLOW, WITH_TORCH } from '../support/frameworks';
import { waitForFile } from '../support/models';
import { type Server, serve } from '../support/server';
import { drain, open } from '../support/streams';

const place = folder({});
const waitFor = (name: string) => waitForFile(join(place, name));
const touch = (name: string) => write(place, { [name]: '' });

describe('TorchServe, in batches of two', () => {
  const handler = `
import json, os, time
from ts.handler_utils.utils import send_intermediate_predict_response

def letters(word):
    for letter in word:
        if letter == "!": raise ValueError("a bad letter")
        yield letter
    while word == "endless": yield "."

def handle(data, context):
    if data is None: return
    kinds, words = zip(*(json.loads(row["body"]) for row in data))
    if kinds[0] != "send": return [letters(word) if kind == "yield" else word for kind, word in zip(kinds, words)]
    for index in range(len(words)): context.set_response_content_type(index, "text/x-letters")
    send = lambda chunks: send_intermediate_predict_response(chunks, context.request_ids, "ok", 200, context)
    for chunks in zip(*map(letters, words)):
        send(chunks)
        ${waitFor('sent')}
    return [f" of {len(words)}"] * len(words)
`;
  let server: Server;
  beforeAll(async () => {
    const files = {
      'MAR-INF/MANIFEST.json': JSON.stringify({ model: { modelName: 'm', handler: 'h.py', configFile: 'c.yaml' } }),
      'h.py': handler,
      'c.yaml': 'minWorkers: 1\nmaxWorkers: 1\nbatchSize: 2\nmaxBatchDelay: 20000\n',
    };
    server = await serve(files, WITH_TORCH);
  });
  const pair = (...bodies: string[][]) => Promise.all(bodies.map((body) => open(server, body)));

  test('send_intermediate_predict_response sends each caller its chunk at once, and the result comes last', async () => {
    const responses = await pair(['send', 'ab'], ['send', 'cd']);
    touch('sent');
    expect(await Promise.all(responses.map((each) => drain(each)))).toEqual(['ab of 2', 'cd of 2']);
    expect(responses[0].headers['content-type']).toBe('text/x-letters');
    expect(responses[0].headers).not.toHaveProperty('ts_stream_next');
  });

  test('a batch that fails after a chunk is not retried, and one that fails before is', async () => {
    touch('sent');
    const read = (...words: string[]) =>
      Promise.all(words.map(async (word) => drain(await open(server, ['send', word]))));
    expect(await read('a!', 'cd')).toEqual(['a and broke off', 'c and broke off']);
    expect(await read('!', 'cd')).toEqual([expect.stringContaining('a bad letter'), 'cd of 1']);
  });

  test('the handler is stopped once all its callers have left', async () => {
    touch('sent');
    for (const response of await pair(['send', 'endless'], ['send', 'endless'])) response.destroy();
    const next = await pair(['whole', 'a'], ['whole', 'b']);
    expect(await Promise.all(next.map((each) => drain(each)))).toEqual(['a', 'b']);
    expect(server.stdout).not.toContain('WORKER_DIED');
  });

  test.each([
    ['yield', 'abc', 'abc'],
    ['yield', 'a!', 'a and broke off'],
    ['whole', 'abc', 'abc'],
  ])('beside an endless generator, %s %s ends as %j', async (kind, word, expected) => {
    const endless = open(server, ['yield', 'endless']);
    expect(await drain(await open(server, [kind, word]))).toBe(expected);
    (await endless).destroy();
  });
});

test("TensorFlow Serving's output_handler streams, also from a thread", async () => {
  const script = `
import os, time
def output_handler(response, context):
    def rows():
        for row in response.json()["predictions"]:
            yield {"row": row}
            ${waitFor('row')}
    return rows(), "application/x-ndjson"
`;
  const server = await serve(
    { ...savedModel('1', 'double'), 'code/inference.py': script },
    { ...WITH_TENSORFLOW, SAGEMAKER_GUNICORN_WORKERS: '1', SAGEMAKER_GUNICORN_THREADS: '2' },
  );
  const response = await open(server, { instances: [[1], [2]] });
  expect(response.headers['content-type']).toBe('application/x-ndjson');
  expect(await drain(response, () => touch('row'))).toMatch(/^\{"row": \[2(\.0)?\]\}\n\{"row": \[4(\.0)?\]\}\n$/);
});

test("a scikit-learn script's generator yields arrays, and its first error may be the caller's mistake", async () => {
  const script = `
import sklearn
def model_fn(model_dir): pass
def predict_fn(data, model):
    if data.ndim != 2: raise ValueError("send rows")
    yield from data * 2
`;
  const server = await serve({ 'code/inference.py': script }, { ...WITH_FORESTS, SAGEMAKER_MODEL_SERVER_WORKERS: '1' });
  expect((await server.invoke([[1.5], [2.25]])).text).toBe('[3.0]\n[4.5]\n');
  expect((await server.invoke([1])).failure).toMatch(/^400 MODEL_REJECTED_INPUT: .*send rows/);
});
