import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { readPlainHead } from '../../runtime/http/plain-head';
import { transferablesOf } from '../../runtime/threads/messages';
import { onCleanup } from '../support/files';
import { onnxModel, X_TO_Y } from '../support/models';
import { row, type Server, serve } from '../support/server';

let server: Server;
beforeAll(async () => {
  server = await serve(onnxModel('double', 'double', `${X_TO_Y} dynamic_batching {}`));
});

function post(values: number[], more = '') {
  const body = JSON.stringify(row(...values));
  return `POST /invocations HTTP/1.1\r\nHost: a\r\n${more}Content-Length: ${body.length}\r\n\r\n${body}`;
}

const PING = 'GET /ping HTTP/1.1\r\nHost: a\r\n\r\n';
const LAST = 'GET /ping HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n';

/** Sends the pieces on one connection. Once the server closes it, returns each response's status and first value. */
async function sendPieces(pieces: string[]) {
  const socket = connect({ host: '127.0.0.1', port: Number(new URL(server.url).port), noDelay: true });
  onCleanup(() => socket.destroy());
  let text = '';
  const closed = once(
    socket.on('data', (chunk) => {
      text += chunk;
    }),
    'close',
  );
  for (const piece of pieces) {
    socket.write(piece);
    await sleep(1);
  }
  await closed;
  return text
    .split(/(?=HTTP\/1\.1 \d)/)
    .map((response) => `${response.slice(9, 12)} ${/"data":\[(\d+)/.exec(response)?.[1] ?? ''}`.trim());
}

test('requests of any kind on one connection get their responses in order, wherever the bytes are cut', async () => {
  const chunked = (body: string) =>
    `POST /invocations HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`;
  const kinds: Record<string, (x: number) => [string, string]> = {
    plain: (x) => [post([x]), `200 ${2 * x}`],
    large: (x) => [post(Array(60_000).fill(x)), `200 ${2 * x}`],
    wrong: (x) => [post([x]).replace('FP32', 'FP64'), '400'],
    ping: () => [PING, '200'],
    chunked: (x) => [chunked(JSON.stringify(row(x))), `200 ${2 * x}`],
  };
  const kind = fc.constantFrom('plain', 'plain', 'large', ...Object.keys(kinds));
  const cuts = fc.array(fc.double({ min: 0, max: 1, noNaN: true }), { maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(fc.array(kind, { maxLength: 6 }), cuts, async (names, fractions) => {
      const exchanges = names.map((name, index) => kinds[name](index + 1));
      const text = exchanges.map(([request]) => request).join('') + LAST;
      const ends = [
        ...fractions.map((fraction) => Math.floor(fraction * text.length)).sort((a, b) => a - b),
        text.length,
      ];
      const pieces = ends.map((end, index) => text.slice(ends[index - 1] ?? 0, end));
      expect(await sendPieces(pieces)).toEqual([...exchanges.map(([, response]) => response), '200']);
    }),
    { numRuns: 60 },
  );
});

test('large bodies that come at once each keep their own values, though their memory is reused', async () => {
  const call = async (caller: number) => {
    for (let round = 0; round < 8; round++) {
      const values = new Float32Array(40_000 + 1000 * round).fill(caller * 100 + round);
      const input = { name: 'x', datatype: 'FP32', shape: [1, values.length] };
      const head = JSON.stringify({ inputs: [{ ...input, parameters: { binary_data_size: values.byteLength } }] });
      const reply = await server.invoke(Buffer.concat([Buffer.from(head), Buffer.from(values.buffer)]), {
        'inference-header-content-length': String(head.length),
      });
      expect([reply.outputs.y.length, new Set(reply.outputs.y)]).toEqual([values.length, new Set([2 * values[0]])]);
    }
  };
  await Promise.all([1, 2, 3, 4, 5, 6].map(call));
});

test.each([
  ['two lengths', 'Content-Length: 5\r\n', ['400']],
  ['a length and chunks', 'Transfer-Encoding: chunked\r\n', ['400']],
  ['a space before a colon', 'X-A : 1\r\n', ['400']],
  ['a bare line feed', 'X-A: 1\nX-B: 2\r\n', ['400']],
  ['Connection: close', 'Connection: close\r\n', ['200 2']],
  ['Expect: 100-continue', 'Expect: 100-continue\r\n', ['100', '200 2', '200']],
  ['a header twice, and loose spaces', 'X-A: 1\r\nX-A:2 \r\n', ['200 2', '200']],
])('a head with %s is left to Node', async (_name, more, responses) => {
  expect(readPlainHead(Buffer.from(post([1], more)))).toBeUndefined();
  expect(await sendPieces([post([1], more) + (responses.length > 1 ? LAST : '')])).toEqual(responses);
});

test('the head that SageMaker sends is plain', () => {
  const more = 'X-Amzn-SageMaker-Custom-Attributes: a: b\r\nAccept: */*\r\nConnection: Keep-Alive\r\n';
  const { path, headers, bodySize } = readPlainHead(Buffer.from(post([1], more)));
  expect([path, headers.get('x-amzn-sagemaker-custom-attributes'), bodySize]).toEqual([
    '/invocations',
    'a: b',
    JSON.stringify(row(1)).length,
  ]);
});

test('a small buffer is copied between threads, though the pool that it lies in is large', () => {
  const [pool, large] = [Buffer.alloc(2 ** 16), Buffer.alloc(2 ** 16, 1)];
  expect(transferablesOf({ tensors: [{ bytes: pool.subarray(0, 8) }, { bytes: large }] })).toEqual([large.buffer]);
});
