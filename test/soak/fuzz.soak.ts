import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { describeArchive } from '../../core/archive/describe';
import { ServingError } from '../../core/base/errors';
import { binaryContentType } from '../../core/base/platform';
import { ModelFiles } from '../../core/files/model-files';
import { folder, ROOT, write } from '../support/files';
import { chain, declare, onnxModel, pythonModel, X_TO_Y } from '../support/models';
import { output } from '../support/processes';
import { forModel, input, row, serve, serveMany } from '../support/server';
import { post, randomSource, report, SEED, spread, tally } from './tools';

let { below, pick } = randomSource();
// The generator is reseeded so that a test gets the same inputs when it runs alone.
beforeEach(() => {
  ({ below, pick } = randomSource());
});

const WORDS = [
  ...'{}[]",:-.e\\\0\n# ',
  ...'null true NaN -Infinity 1e999 -1 0 0.5 2147483648 4294967296 9007199254740993 18446744073709551616 [] {} [[]] "" "\\ud800" "__proto__" "constructor" "data" "shape" "parameters" "binary_data_size" "BYTES" "BOOL" "INT64" "FP16" "FP32"'.split(
    ' ',
  ),
];

const NUMBERS = '-1 0 1 2 3 7 64 100000 2147483647'.split(' ');

/** Returns another name of the same kind, so that a mutated input often stays valid. */
function sibling(name: string): string {
  if (name.startsWith('KIND_')) return pick(['KIND_AUTO', 'KIND_GPU', 'KIND_MODEL']);
  const datatype = pick('BOOL UINT8 INT8 INT32 INT64 UINT64 FP16 BF16 FP32 FP64 STRING BYTES'.split(' '));
  return name.startsWith('TYPE_') ? `TYPE_${datatype}` : datatype;
}

/** Makes a few changes, each to a byte, a range, or a whole word or number, so that many results still parse. */
function mutate(original: Buffer, words: readonly string[] = WORDS): Buffer {
  let text = original.toString('latin1');
  for (let changes = 1 + below(2); changes > 0; changes--) {
    const [at, length] = [below(text.length), 1 + below(12)];
    const tokens = [...text.matchAll(/"[^"]*"|[\w.-]+/g)];
    const swap = (replacement: string) => {
      const token = pick(tokens);
      return token ? text.slice(0, token.index) + replacement + text.slice(token.index + token[0].length) : text;
    };
    text = pick([
      () => text.slice(0, at) + String.fromCharCode(below(256)) + text.slice(at + 1),
      () => text.slice(0, at) + text.slice(at + length),
      () => text.slice(0, at + length) + text.slice(at),
      () => text.slice(0, at),
      () => swap(pick(words)),
      () => swap(pick(words)),
      () => swap(pick(words)),
      () => swap(pick(tokens)?.[0] ?? ''),
      () => text.replace(/(?<![\w.])-?[\d.]+/g, (number) => (below(6) === 0 ? pick(NUMBERS) : number)),
      () => text.replace(/TYPE_\w+|KIND_\w+|\b(FP|U?INT)\d+/g, (name) => (below(3) === 0 ? sibling(name) : name)),
    ])();
  }
  return Buffer.from(text, 'latin1');
}

function requestSeeds(): [model: string, type: string, body: Buffer][] {
  const json = (value: object) => Buffer.from(JSON.stringify(value));
  const head = json({
    inputs: [{ name: 'x', datatype: 'FP32', shape: [1, 2], parameters: { binary_data_size: 8 } }],
    parameters: { binary_data_output: true },
  });
  const npy = Buffer.from("\x93NUMPY\x01\x00\x36\x00{'descr': '<f4', 'shape': (1, 2)}".padEnd(72), 'latin1');
  const rich = {
    id: 'a',
    ...row(1.5, -2),
    parameters: { priority: 1, timeout: 5_000_000, note: 'a' },
    outputs: [{ name: 'y', parameters: { classification: 1, binary_data: false } }],
  };
  return [
    ...['double', 'python', 'both'].flatMap((model) => [
      [model, 'application/json', json(row(1, 2, 3))],
      [model, 'application/json', json(rich)],
      [model, binaryContentType(head.length), Buffer.concat([head, Buffer.alloc(8, 1)])],
      [model, 'application/x-npy', npy],
      [model, 'text/csv', Buffer.from('1,2\n3,4\n')],
    ]),
    ['double', 'application/json', json(row(...Array(400).fill(0.25)))],
    ['strings', 'application/json', json({ inputs: [input('x', 'BYTES', [2, 1], [['é'], ['b']])] })],
    ['longs', 'application/json', json({ inputs: [input('x', 'INT64', [2, 1], [1, 2 ** 53])] })],
  ] as never;
}

test('100,000 mutated requests get no 5xx', async () => {
  const server = await serve(
    {
      ...onnxModel('double', 'double', `${X_TO_Y} dynamic_batching {}`),
      ...pythonModel('python', 'return x'),
      ...chain('both', ['double', 'python']),
      ...onnxModel('strings', 'strings'),
      ...onnxModel('longs', 'longs'),
    },
    { SAGEMAKER_TRITON_DEFAULT_MODEL_NAME: 'both' },
  );
  const [seeds, statuses, faults] = [requestSeeds(), tally(), new Map<string, string>()];
  await spread(100_000, 16, async () => {
    const [model, type, original] = pick(seeds);
    const body = below(10) === 0 ? original : mutate(original);
    const sentType =
      body === original
        ? mutate(Buffer.from(type))
            .toString('latin1')
            .replace(/[^ -~]/g, '')
        : type;
    const reply = await post(`${server.url}/invocations`, body, { 'content-type': sentType, ...forModel(model) });
    statuses.add(reply.status);
    if (reply.status >= 500)
      faults.set(reply.failure.replace(/\d+/g, ''), `${model} ${body.toString('latin1', 0, 300)}`);
  });
  report(`100,000 requests from seed ${SEED}`, statuses.counts);
  expect(faults).toEqual(new Map());
  expect([await server.ping(), await server.metric('smserve_worker_restarts_total{')]).toEqual([200, undefined]);
});

const CONFIG_WORDS = [
  ...WORDS,
  ...'TYPE_STRING TYPE_INVALID KIND_GPU KIND_MODEL dims reshape step input output dynamic_batching sequence_batching "ensemble" "python" "../x"'.split(
    ' ',
  ),
];

test('100,000 mutated configs are each accepted, or refused with a finding', async () => {
  const seeds = (await output(['git', 'ls-files', '*/config.pbtxt'], { cwd: ROOT }))
    .split('\n')
    .map((path) => Buffer.from(readFileSync(join(ROOT, path), 'utf8').replace(/^name:.*/m, '')));
  const root = folder({
    ...onnxModel('m', 'double'),
    'm/1/model.py': 'class TritonPythonModel:\n    def execute(self, requests): pass\n',
  });
  const [outcomes, faults] = [tally(), new Map<string, string>()];
  for (let turn = 0; turn < 100_000; turn++) {
    const config = mutate(pick(seeds), CONFIG_WORDS);
    write(root, { 'm/config.pbtxt': config });
    try {
      const [{ findings }] = describeArchive(new ModelFiles(root)).models;
      outcomes.add(findings.some(({ severity }) => severity === 'error') ? 'refused' : 'accepted');
    } catch (error) {
      if (ServingError.from(error).status < 500) outcomes.add('refused');
      else faults.set(String(error), String(config));
    }
  }
  report(`100,000 configs from seed ${SEED}`, outcomes.counts);
  expect(faults).toEqual(new Map());
});

test('5,000 mutated configs are loaded, called and unloaded with no harm to the server', async () => {
  const reshaped = `max_batch_size: 8 ${declare('input', 'x', 'FP32', '2', 'reshape { shape: [2] }')}${declare('output', 'y', 'FP32', '2')}`;
  const seeds = [
    `${X_TO_Y} dynamic_batching { preferred_batch_size: [2] max_queue_delay_microseconds: 10 priority_levels: 2 default_priority_level: 1 }`,
    `${reshaped} version_policy { latest { num_versions: 1 } } instance_group { count: 1 kind: KIND_CPU }`,
    `${X_TO_Y} model_warmup { name: "w" batch_size: 1 inputs { key: "x" value { data_type: TYPE_FP32 dims: 2 zero_data: true } } }`,
  ].map((text) => Buffer.from(text));
  const root = folder({
    'resident/model.onnx': onnxModel('m', 'double')['m/1/model.onnx'],
    'a/m/1/model.onnx': onnxModel('m', 'double')['m/1/model.onnx'],
  });
  const { server, load, unload, invoke } = await serveMany(root, {
    SMSERVE_TIMEOUT_SECONDS: '2',
    SMSERVE_MEMORY_LIMIT_MB: '1500',
  });
  await load('resident');
  const [statuses, faults] = [tally(), new Map<string, string>()];
  for (let turn = 0; turn < 5000; turn++) {
    const config = mutate(pick(seeds), CONFIG_WORDS);
    write(root, { 'a/m/config.pbtxt': config });
    const loaded = await load('a');
    const replies = loaded.status === 200 ? [loaded, await invoke('a', row(1, 2)), await unload('a')] : [loaded];
    statuses.add(loaded.status);
    // A config that is valid but wrong for its model fails that model's load or request.
    for (const reply of replies)
      if (reply.status >= 500 && !/^(LOAD_FAILED|OUT_OF_MEMORY|OUTPUT_INVALID|TIMEOUT)$/.test(reply.json.code))
        faults.set(reply.failure, String(config));
  }
  report(`5,000 loads from seed ${SEED}`, statuses.counts);
  expect(faults).toEqual(new Map());
  expect([await server.ping(), (await invoke('resident')).outputs]).toEqual([200, { y: [2] }]);
});
