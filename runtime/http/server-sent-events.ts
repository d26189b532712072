import type { ServerResponse } from 'node:http';
import { ServingError } from '../../core/base/errors';
import { megabytes } from '../../core/base/text';

/** Produces the events of a stream by calling `send` for each, and resolves when the stream is complete. */
export type EventProducer = (send: (json: string) => void) => Promise<void>;

/**
 * Responds with server-sent events. A model cannot be paused, so a client that falls more than `maxBacklogBytes` behind
 * is dropped.
 */
export async function sendEvents(
  response: ServerResponse,
  maxBacklogBytes: number,
  produce: EventProducer,
): Promise<void> {
  const begin = () => {
    if (!response.headersSent)
      response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-cache' });
  };
  await produce((json) => {
    if (response.writableLength > maxBacklogBytes)
      throw new ServingError(
        'QUEUE_REFUSED',
        `the caller has left ${megabytes(response.writableLength)} of the stream unread; read it as it comes`,
      );
    begin();
    response.write(eventOf(json));
  });
  begin();
  response.end();
}

export function eventOf(json: string): string {
  return `data: ${json}\n\n`;
}
