// Parses the request line and headers of a plain POST, which is the form that inference requests have. It gives up on
// anything unusual, and Node's parser then accepts or rejects the request. test/runtime/http-parser.test.ts checks that
// the two agree.
import type { RequestHeaders } from './exchange';

export interface PlainHead {
  readonly path: string;
  readonly headers: RequestHeaders;
  readonly bodyStart: number;
  readonly bodySize: number;
}

/** This is well within Node's own limit of 16 KB, so any head that is accepted here Node would accept too. */
const MAX_BYTES = 8192;

/** Node drops the headers after the first 1,000, which could still fit in that many bytes. */
const MAX_HEADERS = 100;

const END_OF_HEAD = Buffer.from('\r\n\r\n');
const PLAIN_HEAD = /^POST \/[!-~]* HTTP\/1\.1\r\n(?:[\w-]+: (?:[!-~](?:[ -~]*[!-~])?)?\r\n)+$/;
const PATH_START = 'POST '.length;

/** These headers change how Node reads the body or treats the connection, except `__proto__`, which Node drops. */
const NOT_PLAIN =
  /\n(?:transfer-encoding|content-encoding|expect|upgrade|proxy-connection|__proto__):|\nconnection: (?!keep-alive\r)/i;

/** Returns undefined unless `bytes` begin with the complete head of a plain POST. */
export function readPlainHead(bytes: Buffer): PlainHead | undefined {
  const end = bytes.indexOf(END_OF_HEAD);
  if (end < 0 || end > MAX_BYTES) return undefined;
  const text = bytes.toString('latin1', 0, end + 2);
  if (!PLAIN_HEAD.test(text) || NOT_PLAIN.test(text)) return undefined;

  const headers = new Map<string, string>();
  for (let start = text.indexOf('\n') + 1; start < text.length; ) {
    const colon = text.indexOf(':', start);
    const name = text.slice(start, colon).toLowerCase();
    if (headers.has(name) || headers.size === MAX_HEADERS) return undefined;
    start = text.indexOf('\n', colon) + 1;
    headers.set(name, text.slice(colon + 2, start - 2));
  }
  const length = headers.get('content-length') ?? '';
  if (!headers.has('host') || !/^\d{1,10}$/.test(length)) return undefined;
  const path = text.slice(PATH_START, text.indexOf(' ', PATH_START));
  return { path, headers, bodyStart: end + END_OF_HEAD.length, bodySize: Number(length) };
}
