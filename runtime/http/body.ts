import type { IncomingMessage, ServerResponse } from 'node:http';
import { promisify } from 'node:util';
import { unzip } from 'node:zlib';
import { messageOf, ServingError, systemCode } from '../../core/base/errors';
import { megabytes, quote } from '../../core/base/text';
import { type Settings, variableOf } from '../../core/settings/settings';
import { BodyAssembler } from './body-assembler';

/** The limit on all bodies together is this many model queues, so that one stuck model cannot use all of it. */
const TOTAL_QUEUES = 4;

/** Smaller bodies do not count towards the total, because they use less memory than their connections do. */
const MIN_COUNTED_BYTES = 16 * 1024;

function counted(bytes: number): number {
  return bytes < MIN_COUNTED_BYTES ? 0 : bytes;
}

/** Reads request bodies, and enforces the limits on each body and on their total before any memory is allocated. */
export class BodyReader {
  private readonly maxBodyBytes: number;
  private readonly maxTotalBytes: number;
  private reservedBytes = 0;

  constructor({ maxBodyMb, maxQueueMb }: Settings) {
    this.maxBodyBytes = Math.floor(maxBodyMb * 2 ** 20);
    this.maxTotalBytes = Math.max(TOTAL_QUEUES * maxQueueMb * 2 ** 20, this.maxBodyBytes);
  }

  /** Reserves memory for a body, or returns false if that would exceed a limit. Call `release` after the response. */
  reserve(bytes: number): boolean {
    const fits = bytes <= this.maxBodyBytes && this.reservedBytes + counted(bytes) <= this.maxTotalBytes;
    if (fits) this.reservedBytes += counted(bytes);
    return fits;
  }

  release(bytes: number): void {
    this.reservedBytes -= counted(bytes);
  }

  read(request: IncomingMessage, response: ServerResponse): Promise<Buffer> {
    const encoding = request.headers['content-encoding']?.toLowerCase() ?? 'identity';
    const body = this.receive(request, response);
    return encoding === 'identity' ? body : body.then((compressed) => this.decompress(compressed, encoding, response));
  }

  private receive(request: IncomingMessage, response: ServerResponse): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const declared = Number(request.headers['content-length'] ?? 0);
      this.admit(declared, declared, response);
      const assembler = new BodyAssembler(declared);
      request.on('data', (chunk: Buffer) => {
        try {
          if (chunk.length > assembler.remaining) this.grow(assembler, chunk.length, response);
          assembler.append(chunk);
        } catch (error) {
          request.removeAllListeners('data');
          reject(error);
        }
      });
      request.on('end', () => resolve(assembler.body));
      request.on('error', (error) => reject(new ServingError('CANCELLED', 'the caller has gone', { cause: error })));
    });
  }

  /** A body with no Content-Length doubles its capacity whenever a chunk does not fit, to keep the copying linear. */
  private grow(assembler: BodyAssembler, chunkBytes: number, response: ServerResponse): void {
    const received = assembler.capacity - assembler.remaining;
    const capacity = Math.max(received + chunkBytes, Math.min(2 * received, this.maxBodyBytes));
    this.admit(capacity, capacity - assembler.capacity, response);
    assembler.capacity = capacity;
  }

  /** Reserves `moreBytes` until the response closes, or throws if the body or the total would be too large. */
  private admit(bodyBytes: number, moreBytes: number, response: ServerResponse): void {
    if (bodyBytes > this.maxBodyBytes) {
      const limit = `${this.maxBodyBytes / 2 ** 20} MB`;
      throw new ServingError(
        'REQUEST_TOO_LARGE',
        `the body is larger than ${limit}; send less, or raise ${variableOf('maxBodyMb')}`,
      );
    }
    if (counted(moreBytes) === 0 || response.destroyed) return;
    if (!this.reserve(moreBytes))
      throw new ServingError(
        'QUEUE_REFUSED',
        `the server holds ${megabytes(this.reservedBytes)} of requests already; try again later`,
      );
    response.once('close', () => this.release(moreBytes));
  }

  /** Decompresses a body, as tritonclient can send. The limits apply to the decompressed size. */
  private async decompress(compressed: Buffer, encoding: string, response: ServerResponse): Promise<Buffer> {
    if (encoding !== 'gzip' && encoding !== 'deflate')
      throw new ServingError('REQUEST_MALFORMED', `Content-Encoding must be gzip or deflate, got ${quote(encoding)}`);
    const body = await promisify(unzip)(compressed, { maxOutputLength: this.maxBodyBytes }).catch((error: unknown) => {
      throw systemCode(error) === 'ERR_BUFFER_TOO_LARGE'
        ? new ServingError(
            'REQUEST_TOO_LARGE',
            `the body expands to more than ${megabytes(this.maxBodyBytes)}; send less`,
            { cause: error },
          )
        : new ServingError('REQUEST_MALFORMED', `the body is not valid ${encoding} (${messageOf(error)})`, {
            cause: error,
          });
    });
    this.admit(body.length, body.length, response);
    return body;
  }
}
