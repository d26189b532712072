// Writes HTTP/1.1 responses straight to a socket, for a direct connection.
import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { piecesOf, type ResponseBody } from '../protocol/response-text';
import type { ChunkedResponse } from './chunked-response';
import type { Outbox } from './outbox';

/** Returns the status line and the headers, up to the one that says how long the body is. */
export function headOf(status: number, headers: readonly string[], isClosing: boolean): string {
  let head = `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? 'unknown'}\r\n`;
  for (let at = 0; at < headers.length; at += 2) head += `${headers[at]}: ${headers[at + 1]}\r\n`;
  return isClosing ? `${head}connection: close\r\n` : head;
}

/** Writes a response in one system call. The headers of a text response are ASCII, so they can be sent as UTF-8 too. */
export function write(socket: Socket, head: string, body: ResponseBody): void {
  if (typeof body === 'string') {
    socket.write(head + body);
    return;
  }
  socket.cork();
  socket.write(head, 'latin1');
  for (const piece of piecesOf(body)) socket.write(piece);
  socket.uncork();
}

/** Sends the head, and returns the means to send the body in the chunked transfer coding. */
export function chunkWriter(head: string, outbox: Outbox, onDone: (isComplete: boolean) => void): ChunkedResponse {
  const { socket } = outbox;
  outbox.write(Buffer.from(`${head}transfer-encoding: chunked\r\n\r\n`, 'latin1'));
  return {
    write(chunk) {
      socket.cork();
      for (const piece of [`${chunk.length.toString(16)}\r\n`, chunk, '\r\n']) outbox.write(piece);
      socket.uncork();
    },
    end() {
      if (socket.writable) socket.write('0\r\n\r\n');
      onDone(true);
    },
    abort: () => onDone(false),
  };
}
