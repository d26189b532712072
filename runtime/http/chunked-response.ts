// A response whose body is sent in HTTP chunks as a handler makes them.
import { ServingError } from '../../core/base/errors';
import { megabytes } from '../../core/base/text';
import { variableOf } from '../../core/settings/settings';
import { type Outbox, reset } from './outbox';

export interface ChunkedResponse {
  /** Throws if the caller is too far behind. */
  write(chunk: Buffer): void;
  end(): void;
  /** Closes the connection without the final chunk, which is how HTTP says that a body is incomplete. */
  abort(): void;
}

/**
 * Puts a limit on a `transport` that writes to `outbox`, and ends it only once that is empty. Waiting for a slow caller
 * would keep a worker from the others, so one that falls too far behind is dropped.
 */
export function chunkedResponse(outbox: Outbox, maxBacklogBytes: number, transport: ChunkedResponse): ChunkedResponse {
  return {
    write(chunk) {
      const { unreadBytes, socket } = outbox;
      if (unreadBytes > maxBacklogBytes) {
        reset(socket);
        throw new ServingError(
          'QUEUE_REFUSED',
          `the caller has left ${megabytes(unreadBytes)} of the stream unread, and the limit is ${variableOf('maxQueueMb')}; read it as it comes`,
        );
      }
      // An empty chunk would mark the end of the body.
      if (chunk.length > 0 && socket.writable) transport.write(chunk);
    },
    end: () => outbox.whenEmpty(transport.end),
    abort: () => outbox.whenEmpty(transport.abort),
  };
}
