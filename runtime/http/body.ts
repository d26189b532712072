import type { IncomingMessage, ServerResponse } from 'node:http';
import { ServingError } from '../../core/base/errors';
import { megabytes, quote } from '../../core/base/text';
import { type Settings, variableOf } from '../../core/settings/settings';
import { Shares } from '../base/shares';
import type { Threads } from '../threads/threads';
import { BodyAssembler } from './body-assembler';

/** All bodies together may take this many model queues, within a fraction of memory, but always this many bodies. */
const TOTAL = { queues: 4, fractionOfMemory: 0.25, minBodies: 3 };

/** This much is each model's own. It is SageMaker's largest real-time payload. */
export const OWN_SHARE_BYTES = 25 * 2 ** 20;

/** Smaller bodies do not count towards the total, because they use less memory than their connections do. */
const MIN_COUNTED_BYTES = 16 * 1024;

/** The memory that one request's body may use. */
export class Reservation {
  private bytes = 0;
  private owner: unknown = undefined;

  /** `findOwner` names the model whose share is used. Most bodies are too small to need it. */
  constructor(
    private readonly shares: Shares,
    private readonly findOwner: () => unknown,
  ) {}

  get ownerBytes(): number {
    return this.shares.heldBy(this.owner);
  }

  /** Returns false if the model's share has no room for a body of that size. */
  growTo(bytes: number): boolean {
    if (bytes < MIN_COUNTED_BYTES || bytes <= this.bytes) return true;
    if (this.bytes === 0) this.owner = this.findOwner();
    const fits = this.shares.take(this.owner, bytes - this.bytes);
    if (fits) this.bytes = bytes;
    return fits;
  }

  release(): void {
    if (this.bytes > 0) this.shares.give(this.owner, this.bytes);
    this.bytes = 0;
  }
}

/** Reads request bodies, and enforces the limits on each body and on their total before any memory is allocated. */
export class BodyReader {
  private readonly maxBodyBytes: number;
  private readonly timeoutMs: number;
  private readonly shares: Shares;

  constructor(
    { maxBodyMb, maxQueueMb, timeoutSeconds }: Settings,
    memoryBytes: number,
    private readonly threads: Threads,
  ) {
    this.timeoutMs = timeoutSeconds * 1000;
    this.maxBodyBytes = Math.floor(maxBodyMb * 2 ** 20);
    const totalBytes = Math.min(TOTAL.queues * maxQueueMb * 2 ** 20, TOTAL.fractionOfMemory * memoryBytes);
    this.shares = new Shares(
      Math.max(totalBytes, TOTAL.minBodies * this.maxBodyBytes),
      Math.min(OWN_SHARE_BYTES, this.maxBodyBytes),
    );
  }

  /** Reserves memory for a body that the caller reads itself, or returns undefined if that would exceed a limit. */
  reserve(bytes: number, findOwner: () => unknown): Reservation | undefined {
    const reservation = new Reservation(this.shares, findOwner);
    return bytes <= this.maxBodyBytes && reservation.growTo(bytes) ? reservation : undefined;
  }

  /** Reads a body, whose memory stays reserved until the response closes. The limits apply after decompression too. */
  async read(request: IncomingMessage, response: ServerResponse, findOwner: () => unknown): Promise<Buffer> {
    const reservation = new Reservation(this.shares, findOwner);
    response.once('close', () => reservation.release());
    const admit = (bytes: number) => {
      if (bytes > this.maxBodyBytes) throw tooLarge(this.maxBodyBytes);
      if (!response.destroyed && !reservation.growTo(bytes)) throw noRoom(reservation.ownerBytes);
    };
    const received = await this.receive(request, admit);
    const encoding = request.headers['content-encoding']?.toLowerCase() ?? 'identity';
    if (encoding === 'identity') return received;
    if (encoding !== 'gzip' && encoding !== 'deflate')
      throw new ServingError('REQUEST_MALFORMED', `Content-Encoding must be gzip or deflate, got ${quote(encoding)}`);
    // A small body can expand a thousandfold, so the threads bound how many do so at once.
    const context = {
      deadline: performance.now() + this.timeoutMs,
      get isCancelled() {
        return response.destroyed;
      },
    };
    const claim = { owner: findOwner(), context };
    const { body } = await this.threads.runFor(claim, 'decompress', received, encoding, this.maxBodyBytes);
    admit(body.length);
    return body;
  }

  private receive(request: IncomingMessage, admit: (bytes: number) => void): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const declared = Number(request.headers['content-length'] ?? 0);
      admit(declared);
      const assembler = new BodyAssembler(declared);
      request.on('data', (chunk: Buffer) => {
        try {
          if (chunk.length > assembler.remaining) {
            // A body with no Content-Length doubles its capacity whenever a chunk does not fit, to keep the copying linear.
            const received = assembler.capacity - assembler.remaining;
            assembler.capacity = Math.max(received + chunk.length, Math.min(2 * received, this.maxBodyBytes));
            admit(assembler.capacity);
          }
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
}

function tooLarge(maxBytes: number): ServingError {
  return new ServingError(
    'REQUEST_TOO_LARGE',
    `the body is larger than ${maxBytes / 2 ** 20} MB; send less, or raise ${variableOf('maxBodyMb')}`,
  );
}

function noRoom(heldBytes: number): ServingError {
  return new ServingError(
    'QUEUE_REFUSED',
    `the server holds ${megabytes(heldBytes)} of requests for this model already, which is its share; try again later`,
  );
}
