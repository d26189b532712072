import type { IncomingMessage, ServerResponse } from 'node:http';
import type { BodyReader } from './body';

/** A request's headers, keyed by their names in lower case. */
export type RequestHeaders = ReadonlyMap<string, string>;

/** One HTTP request and the means to respond to it, whether it came through Node's server or a direct connection. */
export interface Exchange {
  readonly headers: RequestHeaders;
  /** True once the client has disconnected. */
  readonly isCancelled: boolean;
  /** Node's response object, which streamed responses need. A direct connection has none. */
  readonly stream?: ServerResponse;
  readBody(): Buffer | Promise<Buffer>;
  /** Sends the response. `headers` alternates names and values, which must be valid and must omit Content-Length. */
  send(status: number, headers: readonly string[], body: Buffer | string): void;
}

/** Checks whether HTTP forbids a body in a response with this status. */
export function forbidsBody(status: number): boolean {
  return status === 204 || status === 304;
}

/** An exchange through Node's own server. */
export class NodeExchange implements Exchange {
  readonly headers: RequestHeaders;

  constructor(
    private readonly request: IncomingMessage,
    readonly stream: ServerResponse,
    private readonly bodies: BodyReader,
  ) {
    this.headers = new Map(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
  }

  get isCancelled(): boolean {
    return !this.request.socket.writable;
  }

  readBody(): Promise<Buffer> {
    return this.bodies.read(this.request, this.stream);
  }

  send(status: number, headers: readonly string[], body: Buffer | string): void {
    const length = forbidsBody(status) ? [] : ['content-length', String(Buffer.byteLength(body))];
    this.stream.writeHead(status, [...headers, ...length]).end(body);
  }
}
