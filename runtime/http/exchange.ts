import type { IncomingMessage, ServerResponse } from 'node:http';
import type { BodyReader } from './body';

/** By their names in lower case. */
export type RequestHeaders = ReadonlyMap<string, string>;

/** One request, and the way to answer it. */
export interface Exchange {
  readonly headers: RequestHeaders;
  /** Whether the caller has gone. */
  readonly isCancelled: boolean;
  /** For an answer that comes in pieces. A direct connection has none. */
  readonly stream?: ServerResponse;
  readBody(): Buffer | Promise<Buffer>;
  /** `headers` has names and values in turn, all of them valid, and no length. */
  send(status: number, headers: readonly string[], body: Buffer | string): void;
}

/** With these, HTTP allows no body. */
export function isBodiless(status: number): boolean {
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
    const length = isBodiless(status) ? [] : ['content-length', String(Buffer.byteLength(body))];
    this.stream.writeHead(status, [...headers, ...length]).end(body);
  }
}
