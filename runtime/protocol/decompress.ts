import { unzipSync } from 'node:zlib';
import { messageOf, ServingError, systemCode } from '../../core/base/errors';
import { megabytes } from '../../core/base/text';

/** Decompresses a gzip or deflate body, as tritonclient can send. */
export function decompress(compressed: Buffer, encoding: string, maxBytes: number): { readonly body: Buffer } {
  try {
    return { body: unzipSync(compressed, { maxOutputLength: maxBytes }) };
  } catch (cause) {
    throw systemCode(cause) === 'ERR_BUFFER_TOO_LARGE'
      ? new ServingError('REQUEST_TOO_LARGE', `the body expands to more than ${megabytes(maxBytes)}; send less`, {
          cause,
        })
      : new ServingError('REQUEST_MALFORMED', `the body is not valid ${encoding} (${messageOf(cause)})`, { cause });
  }
}
