import { type Server, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { BodyAssembler } from './body-assembler';
import { type BodyPool, freeChunk } from './body-pool';
import { type Exchange, isBodiless, type RequestHeaders } from './exchange';
import type { Invoker, Route, Router } from './invoke';
import { readPlainHead } from './plain-head';

export interface DirectServices {
  readonly router: Router;
  readonly invoker: Invoker;
}

interface Request {
  readonly route: Route;
  readonly assembler: BodyAssembler;
}

/**
 * A connection that has brought nothing but plain invocations, which are answered one at a time without Node's HTTP
 * server: that alone serves no more requests a second than all of Triton does. At any other request, Node's server gets the
 * connection for good.
 */
export class DirectConnection implements Exchange {
  headers: RequestHeaders = new Map();
  private request: Request | undefined = undefined;
  /** What came behind the request that is being answered. */
  private early: Buffer | undefined = undefined;
  private isClosing = false;
  /** When it last began a request or finished one. */
  private since = performance.now();
  private readonly listeners = {
    data: (chunk: Buffer) => this.receive(chunk),
    drain: () => this.readOn(),
    // As for Node's server, a caller that has stopped sending has gone.
    end: () => this.socket.destroySoon(),
    error: () => {},
    close: () => {
      if (this.isReceiving) this.finish();
      this.onGone();
    },
  };

  constructor(
    private readonly socket: Socket,
    private readonly services: DirectServices,
    private readonly pool: BodyPool,
    /** Called once, when it has closed, or with the unread bytes if Node's server is to have it. */
    private readonly onGone: (unread?: Buffer) => void,
  ) {
    for (const [event, listener] of Object.entries(this.listeners)) socket.on(event, listener);
  }

  get isCancelled(): boolean {
    return !this.socket.writable;
  }

  private get isReceiving(): boolean {
    return this.request !== undefined && this.request.assembler.remaining > 0;
  }

  readBody(): Buffer {
    return (this.request as Request).assembler.body;
  }

  send(status: number, headers: readonly string[], body: Buffer | string): void {
    const { socket } = this;
    let head = `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? 'unknown'}\r\n`;
    for (let at = 0; at < headers.length; at += 2) head += `${headers[at]}: ${headers[at + 1]}\r\n`;
    if (this.isClosing) head += 'connection: close\r\n';
    if (socket.writable) {
      if (isBodiless(status)) socket.write(`${head}\r\n`, 'latin1');
      else write(socket, `${head}content-length: ${Buffer.byteLength(body)}\r\n\r\n`, body);
    }
    // After a failure, the body may still be on its way to a worker.
    if (status === 200) this.request?.assembler.recycle();
    this.finish();
    if (this.isClosing) socket.destroySoon();
    // Later, since the invoker has not done with the last request.
    else if (this.early) setImmediate(() => this.readOn());
  }

  /** Closes once the request that it has, if any, is answered. */
  close(): void {
    this.isClosing = true;
    if (!this.request) this.socket.destroySoon();
  }

  /** Drops a caller that takes too long to send a body, or that has sent nothing for long. */
  checkTime(now: number, limits: Pick<Server, 'headersTimeout' | 'requestTimeout' | 'keepAliveTimeout'>): void {
    const waitedMs = now - this.since;
    if (!this.request && waitedMs > (this.headers.size > 0 ? limits.keepAliveTimeout : limits.headersTimeout))
      this.socket.destroy();
    if (this.isReceiving && waitedMs > limits.requestTimeout) {
      this.socket.write('HTTP/1.1 408 Request Timeout\r\nconnection: close\r\n\r\n');
      this.socket.destroy();
    }
  }

  private receive(chunk: Buffer): void {
    const { request, socket } = this;
    if (request && this.isReceiving) this.fill(request, chunk);
    else if (request || this.early || socket.writableNeedDrain) this.keep(chunk);
    else if (socket.writable) this.begin(chunk);
  }

  private begin(chunk: Buffer): void {
    const { router, invoker } = this.services;
    const head = readPlainHead(chunk);
    const route = head && router(head.path);
    if (!head || !route || route.streams || !invoker.bodies.hold(head.bodySize)) {
      for (const [event, listener] of Object.entries(this.listeners)) this.socket.off(event, listener);
      this.onGone(chunk);
      return;
    }
    this.headers = head.headers;
    this.since = performance.now();
    this.request = { route, assembler: new BodyAssembler(head.bodySize, this.pool) };
    this.fill(this.request, chunk.subarray(head.bodyStart));
  }

  private fill({ route, assembler }: Request, chunk: Buffer): void {
    const { remaining } = assembler;
    const isChunkInUse = assembler.append(chunk);
    if (chunk.length > remaining) this.keep(chunk.subarray(remaining));
    else if (!isChunkInUse) freeChunk(chunk);
    if (assembler.remaining === 0) void this.services.invoker.invoke(this, route);
  }

  private keep(chunk: Buffer): void {
    this.early = this.early ? Buffer.concat([this.early, chunk]) : chunk;
    this.socket.pause();
  }

  private readOn(): void {
    const { early, socket } = this;
    if (!early || this.request || socket.writableNeedDrain) return;
    this.early = undefined;
    socket.resume();
    this.receive(early);
  }

  private finish(): void {
    this.services.invoker.bodies.release(this.request?.assembler.capacity ?? 0);
    this.request = undefined;
    this.since = performance.now();
  }
}

/** In one system call. The headers that go with text are ASCII, so they can share its encoding. */
function write(socket: Socket, head: string, body: Buffer | string): void {
  if (typeof body === 'string') {
    socket.write(head + body);
    return;
  }
  socket.cork();
  socket.write(head, 'latin1');
  socket.write(body);
  socket.uncork();
}
