import type { FastifyReply } from 'fastify';
import { ServingError } from '../../core/errors';

/** Makes the events of a stream. */
export type Produce = (send: (json: string) => void) => Promise<void>;

/** Answers with server-sent events. A failure before the first has its own status; a later one is the last event. */
export async function sendEvents(reply: FastifyReply, produce: Produce): Promise<void> {
  const response = reply.raw;
  const begin = () => {
    if (response.headersSent) return;
    void reply.hijack();
    response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-cache' });
  };
  const send = (json: string) => {
    begin();
    response.write(`data: ${json}\n\n`);
  };
  try {
    await produce(send);
  } catch (cause) {
    if (!response.headersSent) throw cause;
    const { message, code } = ServingError.from(cause);
    send(JSON.stringify({ error: message, code }));
  }
  begin();
  response.end();
}
