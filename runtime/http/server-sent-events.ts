import type { ServerResponse } from 'node:http';
import { ServingError } from '../../core/base/errors';
import { megabytes } from '../../core/base/text';
import { piecesOf, type ResponseBody } from '../protocol/response-text';
import type { Outbox } from './outbox';

/** A response of server-sent events, each of which is one JSON text. */
export class EventStream {
  /** Settles when the events that are still being encoded have been written. */
  private encoding?: Promise<void>;
  private failure?: unknown;

  /** A model cannot be paused, so a caller that falls more than `maxBacklogBytes` behind is dropped. */
  constructor(
    private readonly response: ServerResponse,
    private readonly outbox: Outbox,
    private readonly maxBacklogBytes: number,
  ) {}

  /** True once the status has been sent, after which an error can only be the last event. */
  get hasBegun(): boolean {
    return this.response.headersSent;
  }

  /** Sends an event after all earlier ones, even if those are still being encoded. It throws if one of them failed. */
  send(encode: () => ResponseBody | Promise<ResponseBody>): void {
    if (this.failure) throw this.failure;
    const { unreadBytes } = this.outbox;
    if (unreadBytes > this.maxBacklogBytes)
      throw new ServingError(
        'QUEUE_REFUSED',
        `the caller has left ${megabytes(unreadBytes)} of the stream unread; read it as it comes`,
      );
    const event = encode();
    if (this.encoding || event instanceof Promise) this.sendLater(event);
    else this.write(event);
  }

  /** Resolves once every event has been encoded, or rejects with the first failure to do so. */
  async flush(): Promise<void> {
    await this.encoding;
    if (this.failure) throw this.failure;
  }

  end(lastEvent?: string): void {
    if (lastEvent) this.write(lastEvent);
    this.begin();
    this.outbox.whenEmpty(() => this.response.end());
  }

  private sendLater(event: ResponseBody | Promise<ResponseBody>): void {
    const encoding: Promise<void> = Promise.allSettled([event, this.encoding]).then(([result]) => {
      if (result.status === 'rejected') this.failure ??= result.reason;
      else if (!this.failure) this.write(result.value);
      if (this.encoding === encoding) this.encoding = undefined;
    });
    this.encoding = encoding;
  }

  private write(json: ResponseBody): void {
    this.begin();
    const pieces = typeof json === 'string' ? [`data: ${json}\n\n`] : ['data: ', ...piecesOf(json), '\n\n'];
    for (const piece of pieces) this.outbox.write(piece);
  }

  private begin(): void {
    if (!this.hasBegun)
      this.response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-cache' });
  }
}
