import type { Server } from 'node:http';
import type { Socket } from 'node:net';
import { piecesOf, type ResponseBody, sizeOf } from '../protocol/response-text';
import type { Reservation } from './body';
import { BodyAssembler } from './body-assembler';
import { type BodyPool, freeChunk } from './body-pool';
import { type ChunkedResponse, chunkedResponse } from './chunked-response';
import { chunkWriter, headOf, write } from './direct-writes';
import { type Exchange, forbidsBody, MAX_DIRECT_WRITE_BYTES, type RequestHeaders } from './exchange';
import { type Invoker, ownerOf, type Route, type Router } from './invoke';
import type { Outbox } from './outbox';
import { readPlainHead } from './plain-head';

export interface DirectServices {
  readonly router: Router;
  readonly invoker: Invoker;
}

interface Request {
  readonly route: Route;
  readonly assembler: BodyAssembler;
  readonly reservation: Reservation;
}

/**
 * Serves plain inference requests straight from a socket, one at a time, because Node's HTTP server costs as much as
 * running a small model. docs/performance.md has the measurements. On the first request of any other kind, the
 * connection is handed over to Node's server for good.
 */
export class DirectConnection implements Exchange {
  headers: RequestHeaders = new Map();
  /** True if the next request is to be the last. */
  isShed = false;
  private request: Request | undefined = undefined;
  /** Pipelined bytes that arrived before the current request had its response. */
  private buffered: Buffer | undefined = undefined;
  private isClosing = false;
  /** The time at which the last request began or finished. */
  private lastActivityAt = performance.now();
  private lastChunkAt = 0;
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

  /** The time since which the connection has been waiting for its client, or undefined while the server is at work. */
  get idleSince(): number | undefined {
    return !this.request || this.isReceiving ? Math.max(this.lastActivityAt, this.lastChunkAt) : undefined;
  }

  private get isReceiving(): boolean {
    return this.request !== undefined && this.request.assembler.remaining > 0;
  }

  readBody(): Buffer {
    return (this.request as Request).assembler.body;
  }

  send(status: number, headers: readonly string[], body: ResponseBody): void {
    const { socket } = this;
    let head = headOf(status, headers, this.isClosing);
    const size = forbidsBody(status) ? 0 : sizeOf(body);
    head += forbidsBody(status) ? '\r\n' : `content-length: ${size}\r\n\r\n`;
    if (socket.writable && size > MAX_DIRECT_WRITE_BYTES) {
      const outbox = this.openOutbox();
      socket.cork();
      for (const piece of [Buffer.from(head, 'latin1'), ...piecesOf(body)]) outbox.write(piece);
      socket.uncork();
      outbox.whenEmpty(() => this.finishResponse(status));
      return;
    }
    if (socket.writable) write(socket, head, size > 0 ? body : []);
    this.finishResponse(status);
  }

  sendInChunks(status: number, headers: readonly string[]): ChunkedResponse {
    const [head, outbox] = [headOf(status, headers, this.isClosing), this.openOutbox()];
    const transport = chunkWriter(head, outbox, (isComplete) => {
      if (!isComplete) this.isClosing = true;
      this.finishResponse(isComplete ? status : 500);
    });
    return chunkedResponse(outbox, this.services.invoker.maxBacklogBytes, transport);
  }

  /** The request's body counts as unread from now on, so that a slow reader does not hold its model's share. */
  private openOutbox(): Outbox {
    this.request?.reservation.release();
    return this.services.invoker.outboxes.open(this.socket, this.socket, this.request?.assembler.capacity);
  }

  private finishResponse(status: number): void {
    const { socket } = this;
    // The buffer is reused only after a success, because after a failure it may still be queued for a worker's socket.
    // Nor may the socket have anything left to send, since an ensemble can return its input as an output.
    if (status === 200 && socket.writableLength === 0) this.request?.assembler.recycle();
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
    const reservation =
      route && !route.streams && invoker.bodies.reserve(head.bodySize, () => ownerOf(route, head.headers));
    if (!reservation) {
      for (const [event, listener] of Object.entries(this.listeners)) this.socket.off(event, listener);
      this.onDetach(chunk);
      return;
    }
    this.headers = head.headers;
    this.isClosing ||= this.isShed;
    this.lastActivityAt = performance.now();
    this.request = { route, reservation, assembler: new BodyAssembler(head.bodySize, this.pool) };
    this.fill(this.request, chunk.subarray(head.bodyStart));
  }

  private fill({ route, assembler }: Request, chunk: Buffer): void {
    const { remaining } = assembler;
    const isChunkInUse = assembler.append(chunk);
    if (chunk.length > remaining) this.bufferChunk(chunk.subarray(remaining));
    else if (!isChunkInUse) freeChunk(chunk);
    if (assembler.remaining === 0) void this.services.invoker.invoke(this, route);
    else this.lastChunkAt = performance.now();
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
    this.request?.reservation.release();
    this.request = undefined;
    this.lastActivityAt = performance.now();
  }
}
