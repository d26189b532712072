// Writes large responses and streams as fast as their callers read, and disconnects the callers that do not read.
import type { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { megabytes } from '../../core/base/text';
import type { Settings } from '../../core/settings/settings';
import { collectGarbageWhenIdle } from '../base/heap';
import type { Logger } from '../base/logger';

/** A caller shows that it is reading by taking a piece of this size. */
const PIECE_BYTES = 2 ** 20;

/** Events and chunks that must wait are joined into pieces of this size, since a short one costs many times its length. */
const JOINED_LENGTH = 2 ** 16;

/** Callers that pause may leave as much unread as this many model queues. */
const TOTAL_QUEUES = 2;

/** All callers together, even if they are reading, may hold this many times the largest queue, body or response. */
const HARD_LIMIT_FACTOR = 4;

/** A caller may pause for the request timeout, but at least for `min`, and for less if room or time is short. */
const PAUSE_MS = { min: 5000, whileClosing: 5000, whileFull: 1000 };

const CHECK_INTERVAL_MS = 250;

/** The part of one response that its caller has not read yet. */
export class Outbox {
  /** The time at which the caller last made room. */
  progressAt = 0;
  private readonly pieces: Buffer[] = [];
  /** What has been written since the last piece, and is too short to be one. */
  private short: Buffer[] = [];
  private shortBytes = 0;
  private queuedBytes = 0;
  private isBlocked = false;
  private onEmpty?: () => void;

  constructor(
    private readonly target: Writable,
    readonly socket: Socket,
    private readonly blocked: Set<Outbox>,
    private readonly requestBytes: number,
  ) {}

  get unreadBytes(): number {
    return this.queuedBytes + this.shortBytes + this.target.writableLength;
  }

  /** The memory that a disconnect would free. */
  get heldBytes(): number {
    return this.unreadBytes + this.requestBytes;
  }

  write(content: Buffer | string): void {
    if (this.socket.destroyed) return;
    if (!this.isBlocked && content.length < PIECE_BYTES) this.send(content);
    else this.hold(typeof content === 'string' ? Buffer.from(content) : content);
    this.pump();
  }

  /** Calls back once all has been handed to the socket, or the socket has closed. */
  whenEmpty(callback: () => void): void {
    this.onEmpty = callback;
    this.pump();
  }

  private hold(bytes: Buffer): void {
    if (bytes.length >= JOINED_LENGTH) this.enqueue(bytes);
    else if (bytes.length > 0) {
      this.short.push(bytes);
      this.shortBytes += bytes.length;
      if (this.shortBytes >= JOINED_LENGTH) this.enqueue();
    }
  }

  private enqueue(content?: Buffer): void {
    for (const bytes of [Buffer.concat(this.short), content]) {
      for (let start = 0; bytes && start < bytes.length; start += PIECE_BYTES)
        this.pieces.push(bytes.subarray(start, start + PIECE_BYTES));
      this.queuedBytes += bytes?.length ?? 0;
    }
    [this.short, this.shortBytes] = [[], 0];
  }

  private pump(): void {
    while (!this.isBlocked && !this.socket.destroyed && (this.pieces.length > 0 || this.shortBytes > 0)) {
      if (this.pieces.length === 0) this.enqueue();
      const piece = this.pieces.shift() as Buffer;
      this.queuedBytes -= piece.length;
      this.send(piece);
    }
    if (!this.isBlocked) this.onEmpty?.();
  }

  private send(piece: Buffer | string): void {
    if (this.target.write(piece)) return;
    const resume = () => {
      this.target.off('drain', resume);
      this.socket.off('close', resume);
      this.blocked.delete(this);
      this.isBlocked = false;
      this.pump();
    };
    this.target.on('drain', resume);
    this.socket.on('close', resume);
    this.blocked.add(this);
    this.isBlocked = true;
    this.progressAt = performance.now();
  }
}

/** Ends a connection, and frees what the kernel holds for it. One that an extra front process forwards on is not TCP. */
export function reset(socket: Socket): void {
  if (socket.localPort === undefined) socket.destroy();
  else socket.resetAndDestroy();
}

/** Bounds what all callers together have left unread, in time and in memory. */
export class Outboxes {
  private readonly blocked = new Set<Outbox>();
  private readonly maxTotalBytes: number;
  private readonly hardLimitBytes: number;
  private maxPauseMs: number;

  constructor(
    { timeoutSeconds, maxQueueMb, maxBodyMb, maxResponseMb }: Settings,
    private readonly log: Logger,
  ) {
    this.maxTotalBytes = TOTAL_QUEUES * maxQueueMb * 2 ** 20;
    this.hardLimitBytes = HARD_LIMIT_FACTOR * Math.max(maxQueueMb, maxBodyMb, maxResponseMb) * 2 ** 20;
    this.maxPauseMs = Math.max(timeoutSeconds * 1000, PAUSE_MS.min);
    // The check follows pending I/O, so that a stall of this event loop does not count against a caller.
    setInterval(() => setImmediate((now) => this.check(now), performance.now()), CHECK_INTERVAL_MS).unref();
  }

  /** `requestBytes` is the size of a request body that stays in memory until the response has been sent. */
  open(target: Writable, socket: Socket, requestBytes = 0): Outbox {
    return new Outbox(target, socket, this.blocked, requestBytes);
  }

  /** Shortens the wait for callers that do not read, so that a shutdown still has time to unload the models. */
  hurry(): void {
    this.maxPauseMs = PAUSE_MS.whileClosing;
  }

  private check(now: number): void {
    const largestFirst = [...this.blocked].sort((a, b) => b.heldBytes - a.heldBytes);
    let totalBytes = largestFirst.reduce((sum, { heldBytes }) => sum + heldBytes, 0);
    const shareBytes = this.maxTotalBytes / largestFirst.length;
    for (const { socket, unreadBytes, heldBytes, progressAt } of largestFirst) {
      const isOverShare = totalBytes > this.maxTotalBytes && heldBytes > shareBytes;
      const mayPause = now - progressAt < (isOverShare ? PAUSE_MS.whileFull : this.maxPauseMs);
      if (mayPause && totalBytes <= this.hardLimitBytes) continue;
      const seconds = Math.round((now - progressAt) / 1000);
      this.log.warn(
        { event: 'unread' },
        `disconnected a caller that left ${megabytes(unreadBytes)} of its response unread for ${seconds} s`,
      );
      totalBytes -= heldBytes;
      reset(socket);
      collectGarbageWhenIdle();
    }
  }
}
