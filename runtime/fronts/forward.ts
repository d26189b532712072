import { once } from 'node:events';
import { type IncomingHttpHeaders, type IncomingMessage, type ServerResponse, request as send } from 'node:http';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, ServingError, systemCode } from '../../core/base/errors';
import type { ChunkedResponse } from '../http/chunked-response';
import { type ExchangeServices, NodeExchange } from '../http/exchange';
import { errorBody } from '../http/failure';

const HOP_BY_HOP_HEADERS = ['connection', 'expect', 'keep-alive', 'trailer', 'upgrade'];
const RETRY_MS = 10;

/**
 * Passes a request to the main front process, and its response back, as they come. The response is read whether or not
 * the caller keeps up, so that it is this process which deals with a caller that does not. It never rejects.
 */
export async function forward(
  socketPath: string,
  request: IncomingMessage,
  response: ServerResponse,
  services: ExchangeServices,
): Promise<void> {
  const exchange = new NodeExchange(request, response, services);
  let [socket, chunks]: [Socket?, ChunkedResponse?] = [];
  response.once('close', () => socket?.destroy());
  try {
    const connection = await connectWhenFree(socketPath);
    socket = connection;
    if (exchange.isCancelled) return;
    // With `close`, the refusal of a large body would end the connection while the rest was still being written to it.
    const headers = { ...endToEnd(request.headers), connection: 'keep-alive' };
    const forwarded = send({ method: request.method, path: request.url, headers, createConnection: () => connection });
    request.pipe(forwarded.on('error', () => {}));
    const [reply] = (await once(forwarded, 'response')) as [IncomingMessage];
    const { 'transfer-encoding': _chosenAnew, ...kept } = endToEnd(reply.headers);
    chunks = exchange.sendInChunks(reply.statusCode ?? 500, Object.entries(kept).flat().map(String));
    for await (const chunk of reply) chunks.write(chunk);
    chunks.end();
  } catch (cause) {
    const error = new ServingError('NOT_READY', `the main front process did not respond (${messageOf(cause)})`);
    if (response.headersSent) chunks?.abort();
    else exchange.send(error.status, ['content-type', 'application/json'], errorBody(error));
  } finally {
    request.unpipe().resume();
    socket?.destroy();
  }
}

/** Unlike TCP, a local socket refuses a connection when too many are waiting to be accepted. */
async function connectWhenFree(path: string): Promise<Socket> {
  for (; ; await sleep(RETRY_MS)) {
    try {
      const socket = connect(path);
      await once(socket, 'connect');
      return socket;
    } catch (error) {
      if (systemCode(error) !== 'EAGAIN') throw error;
    }
  }
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP_HEADERS.includes(name)));
}
