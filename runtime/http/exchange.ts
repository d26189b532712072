import type { IncomingMessage, ServerResponse } from 'node:http';
import { piecesOf, type ResponseBody, sizeOf } from '../protocol/response-text';
import type { BodyReader } from './body';
import { type ChunkedResponse, chunkedResponse } from './chunked-response';
import { type Outbox, type Outboxes, reset } from './outbox';
import { EventStream } from './server-sent-events';

/** A request's headers, keyed by their names in lower case. */
export type RequestHeaders = ReadonlyMap<string, string>;

/** One HTTP request and the means to respond to it, whether it came through Node's server or a direct connection. */
export interface Exchange {
  readonly headers: RequestHeaders;
  /** True once the client has disconnected. */
  readonly isCancelled: boolean;
  /** The response as a stream of server-sent events, in place of `send`. A direct connection has none. */
  readonly events?: EventStream;
  /** `findOwner` names the model whose share of memory the body uses. */
  readBody(findOwner: () => unknown): Buffer | Promise<Buffer>;
  /** Sends the response. `headers` alternates names and values, which must be valid and must omit Content-Length. */
  send(status: number, headers: readonly string[], body: ResponseBody): void;
  /** Begins a response of unknown length, in place of `send`. */
  sendInChunks(status: number, headers: readonly string[]): ChunkedResponse;
}

/** Checks whether HTTP forbids a body in a response with this status. */
export function forbidsBody(status: number): boolean {
  return status === 204 || status === 304;
}

/** A larger response goes through an `Outbox`. The kernel takes a smaller one whether or not the caller reads it. */
export const MAX_DIRECT_WRITE_BYTES = 2 ** 16;

/** What all exchanges of a server share. */
export interface ExchangeServices {
  readonly bodies: BodyReader;
  readonly outboxes: Outboxes;
  /** How far the caller of a stream may fall behind. */
  readonly maxBacklogBytes: number;
}

/** An exchange through Node's own server. */
export class NodeExchange implements Exchange {
  readonly headers: RequestHeaders;
  private stream?: EventStream;

  constructor(
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
    private readonly services: ExchangeServices,
  ) {
    this.headers = new Map(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
  }

  get isCancelled(): boolean {
    return !this.request.socket.writable;
  }

  get events(): EventStream {
    this.stream ??= new EventStream(this.response, this.openOutbox(), this.services.maxBacklogBytes);
    return this.stream;
  }

  readBody(findOwner: () => unknown): Promise<Buffer> {
    return this.services.bodies.read(this.request, this.response, findOwner);
  }

  send(status: number, headers: readonly string[], body: ResponseBody): void {
    const [{ response }, size] = [this, sizeOf(body)];
    response.writeHead(status, [...headers, ...(forbidsBody(status) ? [] : ['content-length', String(size)])]);
    if (size <= MAX_DIRECT_WRITE_BYTES) {
      response.end(typeof body === 'string' ? body : Buffer.concat(piecesOf(body)));
      return;
    }
    const outbox = this.openOutbox();
    for (const piece of piecesOf(body)) outbox.write(piece);
    outbox.whenEmpty(() => response.end());
  }

  sendInChunks(status: number, headers: readonly string[]): ChunkedResponse {
    const [{ response }, outbox] = [this, this.openOutbox()];
    response.writeHead(status, [...headers]);
    return chunkedResponse(outbox, this.services.maxBacklogBytes, {
      write: (chunk) => outbox.write(chunk),
      end: () => response.end(),
      abort: () => {
        // A pipelined response has no socket yet. HTTP/1.0 has no chunks, so there an orderly close would mean success.
        if (!response.socket) response.destroy();
        else if (response.chunkedEncoding) response.socket.destroySoon();
        else reset(response.socket);
      },
    });
  }

  private openOutbox(): Outbox {
    return this.services.outboxes.open(this.response, this.request.socket);
  }
}
