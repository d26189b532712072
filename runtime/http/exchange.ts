import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import type { BodyReader } from './body';

/** One request, and the way to answer it. */
export interface Exchange {
  readonly headers: IncomingHttpHeaders;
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
  constructor(
    private readonly request: IncomingMessage,
    readonly stream: ServerResponse,
    private readonly bodies: BodyReader,
  ) {}

  get headers(): IncomingHttpHeaders {
    return this.request.headers;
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

export function headerOf({ headers }: Pick<Exchange, 'headers'>, name: string): string | undefined {
  return headers[name] as string | undefined;
}
