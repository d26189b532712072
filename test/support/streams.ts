import { type IncomingMessage, request } from 'node:http';
import type { Server } from './server';

/** Posts JSON, and resolves with the unread response as soon as its headers arrive. */
export function open(server: Server, body: unknown, headers: object = {}, path = '/invocations') {
  return new Promise<IncomingMessage>((resolve, reject) => {
    request(server.url + path, { method: 'POST', headers: { ...headers } }, resolve)
      .on('error', reject)
      .end(Buffer.from(JSON.stringify(body)));
  });
}

/** Reads a response, and says so if its end was not that of a complete one. */
export async function drain(chunks: AsyncIterable<Buffer>, onChunk = () => {}) {
  let received = '';
  try {
    for await (const chunk of chunks) {
      received += chunk;
      onChunk();
    }
    return received;
  } catch {
    return `${received} and broke off`;
  }
}
