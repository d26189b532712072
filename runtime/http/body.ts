import type { IncomingMessage, ServerResponse } from 'node:http';
import { promisify } from 'node:util';
import { unzip } from 'node:zlib';
import { messageOf, ServingError, systemCode } from '../../core/errors';
import { type Settings, variableOf } from '../../core/settings';
import { megabytes, quote } from '../../core/text';
import { withCause } from '../base/errors';
import { BodyAssembler } from './body-assembler';

/** So that the queue of one stuck model cannot use up the room of all. */
const QUEUES_IN_ALL = 4;

/** A smaller body costs less than its connection does. */
const COUNTED_FROM_BYTES = 16 * 1024;

function counted(bytes: number): number {
  return bytes < COUNTED_FROM_BYTES ? 0 : bytes;
}

/** Reads bodies, within the limit on each and on all that are held at once. Both are checked before memory is taken. */
export class BodyReader {
  private readonly mostEach: number;
  private readonly mostInAll: number;
  private heldBytes = 0;

  constructor({ maxBodyMb, maxQueueMb }: Settings) {
    this.mostEach = Math.floor(maxBodyMb * 2 ** 20);
    this.mostInAll = Math.max(QUEUES_IN_ALL * maxQueueMb * 2 ** 20, this.mostEach);
  }

  /** Takes room for a body, if it is within the limits. Call `release` once it has been answered. */
  hold(bytes: number): boolean {
    const fits = bytes <= this.mostEach && this.heldBytes + counted(bytes) <= this.mostInAll;
    if (fits) this.heldBytes += counted(bytes);
    return fits;
  }

  release(bytes: number): void {
    this.heldBytes -= counted(bytes);
  }

  read(request: IncomingMessage, response: ServerResponse): Promise<Buffer> {
    const encoding = request.headers['content-encoding']?.toLowerCase() ?? 'identity';
    const body = this.receive(request, response);
    return encoding === 'identity' ? body : body.then((packed) => this.expand(packed, encoding, response));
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
      request.on('error', (error) => reject(withCause(new ServingError('CANCELLED', 'the caller has gone'), error)));
    });
  }

  /** A body with no Content-Length doubles its capacity whenever a chunk does not fit, to keep the copying linear. */
  private grow(assembler: BodyAssembler, chunkBytes: number, response: ServerResponse): void {
    const received = assembler.capacity - assembler.remaining;
    const capacity = Math.max(received + chunkBytes, Math.min(2 * received, this.mostEach));
    this.admit(capacity, capacity - assembler.capacity, response);
    assembler.capacity = capacity;
  }

  /** Holds room for `moreBytes` until the response is over. */
  private admit(bodyBytes: number, moreBytes: number, response: ServerResponse): void {
    if (bodyBytes > this.mostEach) {
      const limit = `${this.mostEach / 2 ** 20} MB`;
      throw new ServingError(
        'REQUEST_TOO_LARGE',
        `the body is larger than ${limit}; send less, or raise ${variableOf('maxBodyMb')}`,
      );
    }
    if (counted(moreBytes) === 0 || response.destroyed) return;
    if (!this.hold(moreBytes))
      throw new ServingError(
        'QUEUE_REFUSED',
        `the server holds ${megabytes(this.heldBytes)} of requests already; try again later`,
      );
    response.once('close', () => this.release(moreBytes));
  }

  /** tritonclient can compress its requests. The limits hold for what a body expands to. */
  private async expand(packed: Buffer, encoding: string, response: ServerResponse): Promise<Buffer> {
    if (encoding !== 'gzip' && encoding !== 'deflate')
      throw new ServingError('REQUEST_MALFORMED', `Content-Encoding must be gzip or deflate, got ${quote(encoding)}`);
    const body = await promisify(unzip)(packed, { maxOutputLength: this.mostEach }).catch((error: unknown) => {
      throw systemCode(error) === 'ERR_BUFFER_TOO_LARGE'
        ? withCause(
            new ServingError(
              'REQUEST_TOO_LARGE',
              `the body expands to more than ${megabytes(this.mostEach)}; send less`,
            ),
            error,
          )
        : withCause(
            new ServingError('REQUEST_MALFORMED', `the body is not valid ${encoding} (${messageOf(error)})`),
            error,
          );
    });
    this.admit(body.length, body.length, response);
    return body;
  }
}
