// A differential test of DirectConnection against Node's HTTP server. Both read from in-memory sockets, so that the
// test decides exactly where the bytes are split.
import { createServer } from 'node:http';
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readSettings } from '../../core/settings/settings';
import { BodyReader } from '../../runtime/http/body';
import { BodyPool } from '../../runtime/http/body-pool';
import { DirectConnection } from '../../runtime/http/direct-connection';
import { type Exchange, NodeExchange } from '../../runtime/http/exchange';
import { Threads } from '../../runtime/threads/threads';

const SEED = Number(process.env.HTTP_PARSER_SEED ?? 1);
const bodies = new BodyReader(readSettings({}), 2 ** 32, new Threads(1));
const pool = new BodyPool();

class MemorySocket extends Duplex {
  override _read() {}
  override _write(_chunk: Buffer, _encoding: string, done: () => void) {
    done();
  }
  // Node calls this after a response that closes the connection. Closing at once would abort requests it has parsed.
  destroySoon() {}
}

/** Pushes each piece in memory of its own, as a real socket does, since the reader frees the chunks that it copies. */
async function feed(socket: MemorySocket, pieces: string[], turnsToSettle: number) {
  for (const piece of pieces) {
    socket.push(Buffer.from(new Uint8Array(Buffer.from(piece, 'latin1')).buffer));
    await nextTurn();
  }
  for (let turn = 0; turn < turnsToSettle; turn++) await nextTurn();
}

async function record(exchange: Exchange, method: string, path: string, keepAlive: boolean) {
  const body = (await exchange.readBody(() => path)).toString('latin1');
  const request = { method, path, headers: [...exchange.headers].sort(), body, keepAlive };
  exchange.send(200, [], '');
  return request;
}

/** Returns the requests that Node's server reads in full. */
async function readWithNode(text: string) {
  const [socket, requests] = [new MemorySocket(), []];
  const server = createServer((request, response) => {
    record(
      new NodeExchange(request, response, { bodies } as never),
      request.method,
      request.url,
      response.shouldKeepAlive,
    ).then(
      (parsed) => requests.push(parsed),
      () => {},
    );
  });
  // By default a malformed request destroys the socket, which would also abort the valid requests before it.
  server.on('clientError', () => {}).emit('connection', socket);
  await feed(socket, [text], 2);
  socket.destroy();
  return requests;
}

/** Returns the requests that the direct reader accepts, and the bytes that it hands over to Node's server, if any. */
async function readDirectly(pieces: string[], requestCount: number) {
  const [socket, requests] = [new MemorySocket(), []];
  let handedOver: string | undefined;
  const invoke = async (exchange: Exchange, { path }) => requests.push(await record(exchange, 'POST', path, true));
  const services = { router: (path: string) => ({ path }), invoker: { bodies, invoke } };
  new DirectConnection(socket as never, services as never, pool, (unread) => {
    if (!unread) return;
    handedOver = unread.toString('latin1');
    socket.on('data', (chunk: Buffer) => {
      handedOver += chunk.toString('latin1');
    });
  });
  await feed(socket, pieces, 2 * requestCount + 1);
  socket.destroy();
  return { requests, handedOver };
}

/** Checks that the direct reader, followed by Node on what it hands over, reads what Node alone reads. */
async function compare(messages: string[], pieces = messages) {
  const { requests, handedOver } = await readDirectly(pieces, messages.length);
  const rest = handedOver === undefined ? [] : await readWithNode(handedOver);
  expect([...requests, ...rest]).toEqual(await readWithNode(messages.join('')));
  return requests.length;
}

function message(headers: string[], body = '{}', path = '/invocations') {
  return [`POST ${path} HTTP/1.1`, ...headers, `Content-Length: ${body.length}`, '', body].join('\r\n');
}

const textOf = (min: number, max: number, maxLength: number) =>
  fc.string({ unit: fc.integer({ min, max }).map((code) => String.fromCharCode(code)), maxLength });

/** Most of these names mean something to Node's parser, or to the object in which it collects headers. */
const SPECIAL_NAMES =
  `Connection Proxy-Connection Keep-Alive Upgrade Expect Transfer-Encoding Content-Length Content-Encoding
  TE Trailer Host Cookie Set-Cookie __proto__ constructor 0`.split(/\s+/);
const SPECIAL_VALUES = ['', '0', '2', 'close', 'Keep-Alive', 'keep-alive, close', 'upgrade', 'chunked', '100-continue'];

const ordinaryHeader = fc
  .tuple(fc.stringMatching(/^[\w-]{1,8}$/), textOf(0x20, 0x7e, 12))
  .map(([name, value]) => `${name}: ${value.trim()}`);
const specialHeader = fc
  .tuple(fc.constantFrom(...SPECIAL_NAMES), fc.constantFrom(...SPECIAL_VALUES))
  .map(([name, value]) => `${name}: ${value}`);
const validMessage = fc
  .tuple(
    fc.array(fc.oneof({ arbitrary: ordinaryHeader, weight: 6 }, specialHeader), { maxLength: 3 }),
    fc.oneof(
      { arbitrary: textOf(0, 0xff, 40), weight: 20 },
      fc.constant(message(['Host: b'])),
      // This is large enough for the body pool, whose buffers hold the bytes of earlier bodies.
      textOf(0, 0xff, 8).map((text) => `${text}.`.repeat(2 ** 16).slice(0, 2 ** 16 + text.length)),
    ),
    textOf(0x21, 0x7e, 10),
  )
  .map(([headers, body, path]) => message(['Host: a', ...headers], body, `/${path}`));

/** Inserts, deletes or replaces a few bytes of the head. */
const mutatedMessage = fc
  .tuple(
    validMessage,
    fc.nat(),
    fc.nat(2),
    fc.oneof(fc.constantFrom('', ' ', '\t', '\r', '\n', '\r\n', '\r\n ', ':', '\0', '0', '+', ','), textOf(0, 0xff, 1)),
  )
  .map(([text, position, removed, inserted]) => {
    const at = position % (text.indexOf('\r\n\r\n') + 4);
    return text.slice(0, at) + inserted + text.slice(at + removed);
  });

test("valid and mutated requests, pipelined and split anywhere, are read as Node's parser reads them", async () => {
  let accepted = 0;
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.oneof(validMessage, mutatedMessage), { minLength: 1, maxLength: 4 }),
      fc.array(fc.nat(), { maxLength: 3 }),
      async (messages, cuts) => {
        const text = messages.join('');
        const ends = [...new Set([...cuts.map((cut) => 1 + (cut % text.length)), text.length])].sort((a, b) => a - b);
        const pieces = ends.map((end, index) => text.slice(ends[index - 1] ?? 0, end));
        accepted += await compare(messages, pieces);
      },
    ),
    { seed: SEED, numRuns: 1500 },
  );
  // A reader that handed everything over would agree with Node too.
  expect(accepted).toBeGreaterThan(500);
});

test('two pipelined requests are read the same when split at each byte', async () => {
  const messages = [message(['Host: a', 'Accept: */*'], 'first'), message(['Host: a'], 'second')];
  const text = messages.join('');
  for (let at = 1; at < text.length; at++) await compare(messages, [text.slice(0, at), text.slice(at)]);
});

test('every header that Node treats specially is read the same', async () => {
  for (const name of SPECIAL_NAMES)
    for (const value of SPECIAL_VALUES)
      await compare([message(['Host: a', `${name}: ${value}`]), message(['Host: a'])]);
});

test('a head with more headers than Node keeps is read the same', async () => {
  await compare([message(['Host: a', ...Array.from({ length: 1100 }, (_, index) => `${index.toString(36)}: `)])]);
});
