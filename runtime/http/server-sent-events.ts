import type { ServerResponse } from 'node:http';
import { ServingError } from '../../core/errors';
import { megabytes } from '../../core/text';

/** Makes the events of a stream. */
export type Produce = (send: (json: string) => void) => Promise<void>;

/** Answers with server-sent events. A model cannot be paused, so a caller that falls `mostBehindBytes` behind is dropped. */
export async function sendEvents(response: ServerResponse, mostBehindBytes: number, produce: Produce): Promise<void> {
  const begin = () => {
    if (!response.headersSent)
      response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-cache' });
  };
  await produce((json) => {
    if (response.writableLength > mostBehindBytes)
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
