import { type Server, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { BodyAssembler } from './body-assembler';
import { type BodyPool, freeChunk } from './body-pool';
import { type Exchange, forbidsBody, type RequestHeaders } from './exchange';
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
 * Serves plain inference requests straight from a socket, one at a time, because Node's HTTP server costs as much as
 * running a small model. docs/performance.md has the measurements. On the first request of any other kind, the
 * connection is handed over to Node's server for good.
 */
export class DirectConnection implements Exchange {
  headers: RequestHeaders = new Map();
  private request: Request | undefined = undefined;
  /** Pipelined bytes that arrived before the current request had its response. */
  private buffered: Buffer | undefined = undefined;
  private isClosing = false;
  /** The time at which the last request began or finished. */
  private lastActivityAt = performance.now();
  private readonly listeners = {
    data: (chunk: Buffer) => this.receive(chunk),
    drain: () => this.resumeReading(),
    // Like Node's server, this treats a client that has closed its sending side as disconnected.
    end: () => this.socket.destroySoon(),
    error: () => {},
    close: () => {
      if (this.isReceiving) this.finish();
      this.onDetach();
    },
  };

  constructor(
    private readonly socket: Socket,
    private readonly services: DirectServices,
    private readonly pool: BodyPool,
    /** Called once: when the socket closes, or with the unread bytes when Node's server must take over. */
    private readonly onDetach: (unread?: Buffer) => void,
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
      if (forbidsBody(status)) socket.write(`${head}\r\n`, 'latin1');
      else write(socket, `${head}content-length: ${Buffer.byteLength(body)}\r\n\r\n`, body);
    }
    // The buffer is reused only after a success, because after a failure it may still be queued for a worker's socket.
    if (status === 200) this.request?.assembler.recycle();
    this.finish();
    if (this.isClosing) socket.destroySoon();
    // The next request is deferred, because the invoker is still cleaning up after this one.
    else if (this.buffered) setImmediate(() => this.resumeReading());
  }

  /** Closes the connection once the current request, if any, has had its response. */
  close(): void {
    this.isClosing = true;
    if (!this.request) this.socket.destroySoon();
  }

  /** Disconnects a client that is too slow to send its body, or that has been idle for too long. */
  checkTimeouts(now: number, limits: Pick<Server, 'headersTimeout' | 'requestTimeout' | 'keepAliveTimeout'>): void {
    const waitedMs = now - this.lastActivityAt;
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
    else if (request || this.buffered || socket.writableNeedDrain) this.bufferChunk(chunk);
    else if (socket.writable) this.begin(chunk);
  }

  private begin(chunk: Buffer): void {
    const { router, invoker } = this.services;
    const head = readPlainHead(chunk);
    const route = head && router(head.path);
    if (!head || !route || route.streams || !invoker.bodies.reserve(head.bodySize)) {
      for (const [event, listener] of Object.entries(this.listeners)) this.socket.off(event, listener);
      this.onDetach(chunk);
      return;
    }
    this.headers = head.headers;
    this.lastActivityAt = performance.now();
    this.request = { route, assembler: new BodyAssembler(head.bodySize, this.pool) };
    this.fill(this.request, chunk.subarray(head.bodyStart));
  }

  private fill({ route, assembler }: Request, chunk: Buffer): void {
    const { remaining } = assembler;
    const isChunkInUse = assembler.append(chunk);
    if (chunk.length > remaining) this.bufferChunk(chunk.subarray(remaining));
    else if (!isChunkInUse) freeChunk(chunk);
    if (assembler.remaining === 0) void this.services.invoker.invoke(this, route);
  }

  private bufferChunk(chunk: Buffer): void {
    this.buffered = this.buffered ? Buffer.concat([this.buffered, chunk]) : chunk;
    this.socket.pause();
  }

  private resumeReading(): void {
    const { buffered, socket } = this;
    if (!buffered || this.request || socket.writableNeedDrain) return;
    this.buffered = undefined;
    socket.resume();
    this.receive(buffered);
  }

  private finish(): void {
    this.services.invoker.bodies.release(this.request?.assembler.capacity ?? 0);
    this.request = undefined;
    this.lastActivityAt = performance.now();
  }
}

/** Writes a response in one system call. The headers of a text response are ASCII, so they can be sent as UTF-8 too. */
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
