import { promisify } from 'node:util';
import { unzip } from 'node:zlib';
import type { FastifyRequest } from 'fastify';
import { messageOf, ServingError, systemCode } from '../../core/errors';
import { megabytes, quote } from '../../core/text';

const NO_BODY = Buffer.alloc(0);

export function bodyOf(request: FastifyRequest): Buffer {
  return (request.body as Buffer | undefined) ?? NO_BODY;
}

/** tritonclient can compress its requests. The limit on a body holds for what it expands to. */
export async function decompressedBody(request: FastifyRequest): Promise<Buffer> {
  const encoding = request.headers['content-encoding']?.toLowerCase() ?? 'identity';
  if (encoding === 'identity') return bodyOf(request);
  if (encoding !== 'gzip' && encoding !== 'deflate') {
    throw new ServingError('REQUEST_MALFORMED', `Content-Encoding must be gzip or deflate, got ${quote(encoding)}`);
  }
  const maxOutputLength = request.routeOptions.bodyLimit;
  return promisify(unzip)(bodyOf(request), { maxOutputLength }).catch((error: unknown) => {
    throw systemCode(error) === 'ERR_BUFFER_TOO_LARGE'
      ? new ServingError('REQUEST_TOO_LARGE', `the body expands to more than ${megabytes(maxOutputLength)}; send less`)
      : new ServingError('REQUEST_MALFORMED', `the body is not valid ${encoding} (${messageOf(error)})`);
  });
}
