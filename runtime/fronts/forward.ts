import { type IncomingHttpHeaders, type IncomingMessage, type ServerResponse, request as send } from 'node:http';
import { pipeline } from 'node:stream';
import { messageOf, ServingError } from '../../core/base/errors';
import { errorBody } from '../http/failure';

/** Passes a request to the main front process, and its response back, as they come. */
export function forward(socketPath: string, request: IncomingMessage, response: ServerResponse): void {
  // With `close`, the refusal of a large body would end the connection while the rest was still being written to it.
  const headers = { ...without(request.headers, 'expect'), connection: 'keep-alive' };
  const forwarded = send({ socketPath, method: request.method, path: request.url, headers, agent: false }, (reply) => {
    response.writeHead(
      reply.statusCode ?? 500,
      without(reply.headers, 'connection', 'keep-alive', 'transfer-encoding'),
    );
    pipeline(reply, response, () => {});
  });
  forwarded.on('error', (cause) => {
    if (response.headersSent) return;
    const error = new ServingError('NOT_READY', `the main front process did not respond (${messageOf(cause)})`);
    response.writeHead(error.status, { 'content-type': 'application/json' }).end(errorBody(error));
  });
  response.once('close', () => {
    request.unpipe().resume();
    forwarded.destroy();
  });
  request.pipe(forwarded);
}

function without(headers: IncomingHttpHeaders, ...names: readonly string[]): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)));
}
