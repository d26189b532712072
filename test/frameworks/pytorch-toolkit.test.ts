// Archives that were made for AWS's PyTorch container. Most of these scripts need no torch, and run without it.
import { availableParallelism } from 'node:os';
import { beforeAll, describe, expect, test } from 'vitest';
import { attributes, made, npy, typed, WITH_TORCH } from '../support/frameworks';
import { type Server, serve, startFailure } from '../support/server';

const ONE = { SAGEMAKER_MODEL_SERVER_WORKERS: '1' };
const script = (code: string, name = 'inference.py') => ({ [`code/${name}`]: `import json, os, sys, time\n${code}` });
const DOUBLE = 'def model_fn(model_dir): return lambda x: x * 2\n';

describe('a TorchScript file with no script', () => {
  let server: Server;
  beforeAll(async () => {
    server = await serve({ 'weights.pth': made('torch/double.pt') }, { ...WITH_TORCH, ...ONE });
  });

  test.each<[string, string | Buffer, string]>([
    ['application/json', '[[1, 2.5]]', '[[2.0, 5.0]]'],
    ['application/json; charset=UTF-8', '\uFEFF[1]', '[2.0]'],
    ['text/csv', '1,2\r\n', '[2.0, 4.0]'],
    ['text/csv', '1,2\n3,4', '[[2.0, 4.0], [6.0, 8.0]]'],
    ['text/csv', Buffer.from('\uFEFF1\tTRUE\r\n', 'utf16le'), '[2.0, 2.0]'],
    ['application/x-npy', npy('<i8', [2], new BigInt64Array([1n, 2n])), '[2, 4]'],
  ])('%s: %j', async (type, body, answer) => {
    expect((await server.invoke(body, typed(type))).text).toBe(answer);
  });

  test('refuses invalid text alike with and without a charset', async () => {
    const send = async (type: string) => (await server.invoke(Buffer.from('1,\xe9', 'latin1'), typed(type))).json;
    const refusal = await send('text/csv');
    expect(refusal.code).toBe('REQUEST_MALFORMED');
    expect(await send('text/csv; charset=utf-8')).toEqual(refusal);
  });

  test('answers as CSV, and as .npy of 64-bit numbers', async () => {
    const csv = await server.invoke([[1, 2]], { accept: 'text/html, text/csv;q=0.9' });
    expect([csv.headers.get('content-type'), csv.text]).toEqual(['text/csv', '2.0,4.0\n']);
    const { bytes } = await server.invoke([1.5], { accept: 'application/x-npy' });
    expect([bytes.toString('latin1', 10, 25), bytes.readDoubleLE(128)]).toEqual(["{'descr': '<f8'", 3]);
  });

  test.each<[string | Buffer, Record<string, string>, RegExp]>([
    [npy('|O', [1], Buffer.alloc(8)), typed('application/x-npy'), /^400 INPUT_DATA: .*pickled objects/],
    [npy('<f8', [2 ** 40], Buffer.alloc(8)), typed('application/x-npy'), /^400 .*too short for the shape/],
    ['{"a": 1}', typed('application/json'), /^400 .*must be rows of numbers/],
    ['a,b\n1,2', typed('text/csv'), /^400 .*must be rows of numbers/],
    ['1,2\n#N/A,4\n5,6', typed('text/csv'), /^400 INPUT_DATA: .*row 2, column 1 is '#N\/A'/],
    ['1,2,\n3,4,\n', typed('text/csv'), /^400 INPUT_DATA: .*row 1 ends in ','/],
    ['x', typed('image/png'), /^415 .*define input_fn/],
    ['[1]', { accept: 'text/html' }, /^415 .*define output_fn/],
  ])('a mistake is named: %#', async (body, headers, failure) => {
    expect((await server.invoke(body, headers)).failure).toMatch(failure);
  });
});

test('a script that never imports torch gets arrays, and a worker for each vCPU', async () => {
  const server = await serve(script(`${DOUBLE}def predict_fn(x, model): return [model(x), "torch" in sys.modules]`));
  expect((await server.invoke([1, 2])).json).toEqual([[2, 4], false]);
  expect(server.stdout).not.toContain('installing');
  expect(server.loaded('model')).toMatchObject({
    backend: 'pytorch_toolkit',
    workers: availableParallelism(),
    threads: 1,
  });
});

test('every function is called in turn, and one more parameter gets the context', async () => {
  const code = `
from sibling import steps
def pre_model_fn(model_dir): steps.append("pre")
def model_fn(model_dir, context=None): return open(os.path.join(model_dir, "weights.txt")).read(), context.system_properties["gpu_id"]
def model_warmup_fn(model_dir, model): steps.append("warm")
def input_fn(body, content_type, context): return [type(body).__name__, content_type, context.get_request_header(0, "X-Amzn-SageMaker-Custom-Attributes")]
def predict_fn(data, model): return [*steps, *model, *data]
def output_fn(prediction, accept, context):
    context.set_response_header(0, "X-Amzn-SageMaker-Custom-Attributes", "seen")
    return prediction
`;
  const files = {
    ...script(code, 'serve.py'),
    ...script(DOUBLE, 'train.py'),
    'code/sibling.py': 'steps = []',
    'weights.txt': 'w',
  };
  const server = await serve(files, {
    SAGEMAKER_PROGRAM: 'serve.py',
    SAGEMAKER_DEFAULT_INVOCATIONS_ACCEPT: 'text/x-mine',
  });
  const reply = await server.invoke('1', typed('text/csv', attributes('model=theirs')));
  expect(reply.json).toEqual(['pre', 'warm', 'w', null, 'str', 'text/csv', 'model=theirs']);
  expect(Object.fromEntries(reply.headers)).toMatchObject({ 'content-type': 'text/x-mine', ...attributes('seen') });
  expect((await server.invoke('1', typed('text/plain'))).json[4]).toBe('bytearray');
});

test('transform_fn answers with any bytes, and its failures are its own request only', async () => {
  const code = `${DOUBLE}
def transform_fn(model, body, content_type, accept):
    if body == b"fail": raise KeyError("gone")
    return bytes(reversed(body)), "a\\r\\nSet-Cookie: b" if body == b"split" else "application/x-mine"
`;
  const server = await serve(script(code, 'only_candidate.py'), {
    ...ONE,
    SAGEMAKER_TS_BATCH_SIZE: '3',
    SAGEMAKER_TS_MAX_BATCH_DELAY: '60000',
  });
  const [good, failed, split] = await Promise.all(
    [Buffer.from([0, 255, 1]), 'fail', 'split'].map((body) => server.invoke(body)),
  );
  expect([[...good.bytes], good.headers.get('content-type')]).toEqual([[1, 255, 0], 'application/x-mine']);
  expect(failed.failure).toMatch(/^500 MODEL_FAILED: .*KeyError: 'gone' \(only_candidate.py, line 5\)/);
  expect(split.failure).toMatch(/^500 OUTPUT_INVALID: .*HTTP cannot carry/);
});

test('the real sagemaker_inference is installed for a script that imports it, and its errors choose the status', {
  timeout: 600_000,
}, async () => {
  const code = `${DOUBLE}
from sagemaker_inference import decoder, encoder, errors
def input_fn(body, content_type): return decoder.decode(body, content_type)
def output_fn(prediction, accept):
    if prediction.size > 2: raise errors.GenericInferenceToolkitError(413, "too many")
    return encoder.encode(prediction, accept)
`;
  const server = await serve(script(code), ONE);
  expect((await server.invoke('1,2', typed('text/csv'))).json).toEqual([2, 4]);
  expect((await server.invoke('1,2,3', typed('text/csv'))).failure).toBe('413 MODEL_REJECTED_INPUT: too many');
});

test.each([
  [{ SAGEMAKER_MODEL_SERVER_WORKERS: '3' }, 3],
  [{ SAGEMAKER_MODEL_SERVER_WORKERS: '3', TS_DEFAULT_WORKERS_PER_MODEL: '1' }, 1],
  [{ TS_DEFAULT_WORKERS_PER_MODEL: '1', SAGEMAKER_TS_MIN_WORKERS: '3' }, 3],
  [{ SAGEMAKER_TS_MAX_WORKERS: '1' }, 1],
  [{ SAGEMAKER_TS_BATCH_SIZE: '4' }, availableParallelism()],
])('%j gives %i workers', async (variables, workers) => {
  expect((await serve(script(DOUBLE), variables)).loaded('model')).toMatchObject({ workers, mostWorkers: workers });
});

test('SAGEMAKER_MODEL_SERVER_TIMEOUT ends a request that hangs', async () => {
  const server = await serve(script(`${DOUBLE}def predict_fn(x, m): time.sleep(600)`), {
    SAGEMAKER_MODEL_SERVER_TIMEOUT: '0.3',
  });
  expect((await server.invoke([1])).failure).toMatch(/^504 TIMEOUT/);
});

test.each([
  [
    script(`${DOUBLE}def transform_fn(m, b, c, a): pass\ndef input_fn(b, c): pass`),
    {},
    'code/inference.py:4: input_fn would never be called',
  ],
  [script('def model_fn(): pass'), {}, 'code/inference.py:2: model_fn takes no arguments'],
  [script('def input_fn(b, c): pass'), {}, 'with no model_fn, the model must be model.pt'],
  [
    { ...script(DOUBLE, 'a.py'), ...script(DOUBLE, 'b.py') },
    {},
    'could each be the handler; name one in SAGEMAKER_PROGRAM',
  ],
  [
    { 'model.pt': 'x' },
    { SAGEMAKER_PROGRAM: 'serve.py' },
    "SAGEMAKER_PROGRAM names 'serve.py', which is not in the archive",
  ],
  [
    { 'model.pt': made('torch/state.pth') },
    WITH_TORCH,
    'model.pt is not TorchScript, but perhaps what torch.save wrote',
  ],
  [script(DOUBLE), { TS_DEFAULT_WORKERS_PER_MODEL: '$(nproc --all)' }, "is '$(nproc --all)'; set it to a whole number"],
])('a start that cannot work says why: %#', async (files, variables, message) => {
  expect(await startFailure(files, variables)).toContain(message);
});
