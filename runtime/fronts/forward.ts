import { type IncomingMessage, type ServerResponse, request as send } from 'node:http';
import { messageOf, ServingError } from '../../core/base/errors';
import { type ExchangeServices, NodeExchange } from '../http/exchange';
import { errorBody } from '../http/failure';

const HOP_BY_HOP_HEADERS = ['connection', 'keep-alive', 'transfer-encoding'];

/**
 * Passes a request to the main front process, and its response back, as they come. The response is read whether or not
 * the caller keeps up, so that it is this process which deals with a caller that does not.
 */
export function forward(
  socketPath: string,
  request: IncomingMessage,
  response: ServerResponse,
  services: ExchangeServices,
): void {
  const exchange = new NodeExchange(request, response, services);
  const { expect: _alreadyMet, ...given } = request.headers;
  // With `close`, the refusal of a large body would end the connection while the rest was still being written to it.
  const headers = { ...given, connection: 'keep-alive' };
  const forwarded = send({ socketPath, method: request.method, path: request.url, headers, agent: false }, (reply) => {
    const kept = Object.entries(reply.headers).filter(([name]) => !HOP_BY_HOP_HEADERS.includes(name));
    const chunks = exchange.sendInChunks(reply.statusCode ?? 500, kept.flat().map(String));
    reply.once('end', () => chunks.end()).once('error', () => chunks.abort());
    reply.on('data', (chunk: Buffer) => {
      try {
        chunks.write(chunk);
      } catch (error) {
        reply.destroy(ServingError.from(error));
      }
    });
  });
  forwarded.on('error', (cause) => {
    const error = new ServingError('NOT_READY', `the main front process did not respond (${messageOf(cause)})`);
    if (!response.headersSent) exchange.send(error.status, ['content-type', 'application/json'], errorBody(error));
  });
  response.once('close', () => {
    request.unpipe().resume();
    forwarded.destroy();
  });
  request.pipe(forwarded);
}
