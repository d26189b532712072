// The head of a request, in the one plain form that invocations have. It gives up at anything that it has any doubt of,
// and Node's parser then takes the request, and accepts or refuses it.
import type { IncomingHttpHeaders } from 'node:http';

export interface PlainHead {
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly bodyStart: number;
  readonly bodySize: number;
}

/** Well within Node's own limit. */
const MOST_BYTES = 8192;

const END = Buffer.from('\r\n\r\n');
const REQUEST_LINE = /POST (\/[!-~]*) HTTP\/1\.1\r\n/y;
const FIELD = /([\w-]+): ((?:[!-~](?:[ -~]*[!-~])?)?)\r\n/y;

/** Each of these changes how the body or the connection is read. */
const NOT_PLAIN = ['transfer-encoding', 'content-encoding', 'expect', 'upgrade'];

/** Undefined unless `bytes` begin with the whole head of a plain POST. */
export function readPlainHead(bytes: Buffer): PlainHead | undefined {
  const end = bytes.indexOf(END);
  if (end < 0 || end > MOST_BYTES) return undefined;
  const text = bytes.toString('latin1', 0, end + 2);
  REQUEST_LINE.lastIndex = 0;
  const path = REQUEST_LINE.exec(text)?.[1];
  if (path === undefined) return undefined;

  const headers: IncomingHttpHeaders = {};
  for (FIELD.lastIndex = REQUEST_LINE.lastIndex; FIELD.lastIndex < text.length; ) {
    const field = FIELD.exec(text);
    const name = field?.[1]?.toLowerCase();
    if (name === undefined || name in headers || NOT_PLAIN.includes(name)) return undefined;
    headers[name] = field?.[2];
  }
  const { host, connection, 'content-length': length = '' } = headers;
  const staysOpen = connection === undefined || connection.toLowerCase() === 'keep-alive';
  if (!host || !staysOpen || !/^\d{1,10}$/.test(length)) return undefined;
  return { path, headers, bodyStart: end + END.length, bodySize: Number(length) };
}
