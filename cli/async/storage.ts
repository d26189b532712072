import type { Readable } from 'node:stream';
import type { S3Client } from '@aws-sdk/client-s3';
import { messageOf } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { PlatformError } from '../local/platform-error';
import { ASYNC_PAYLOAD_BYTES } from '../shared/limits';
import { asyncClients } from '../shared/load-async-clients';
import { explainStandInError, objectAt, standInClient, statusOf } from '../shared/s3';
import { startMoto } from './moto';

const HOW_TO_GET_S3 =
  "run pip install 'moto[server]' and start smserve local again, which then starts moto_server, or give the address of an S3 server such as MinIO with --s3-endpoint-url";

/** The buckets of asynchronous endpoints, on a server that stands in for S3. */
export class Storage {
  /** Without an address, it starts moto on `motoPort`. It throws a `PlatformError` that says how to get a server. */
  static async open(url: string | undefined, motoPort: number): Promise<Storage> {
    if (url) return new Storage(url, false);
    const started = await startMoto(motoPort).catch((error: unknown) => {
      const fix = 'correct that, or give the address of an S3 server with --s3-endpoint-url';
      throw PlatformError.validation(
        `InvokeEndpointAsync needs S3, and moto_server did not start (${messageOf(error)}); ${fix}`,
      );
    });
    if (!started) throw PlatformError.validation(`InvokeEndpointAsync needs a stand-in for S3; ${HOW_TO_GET_S3}`);
    return new Storage(started, true);
  }

  private readonly client: S3Client;

  private constructor(
    readonly url: string,
    /** Whether it was started here, so that its objects go when the emulator does. */
    readonly isOwn: boolean,
  ) {
    this.client = standInClient(url);
  }

  /** It asks each time, because a server that keeps its buckets in memory may have been restarted. */
  async createBuckets(paths: readonly string[]): Promise<void> {
    const { CreateBucketCommand, HeadBucketCommand } = asyncClients();
    for (const Bucket of new Set(paths.map((path) => objectAt(path).Bucket))) {
      await this.client
        .send(new HeadBucketCommand({ Bucket }))
        .catch((error: unknown) =>
          statusOf(error) === 404 ? this.client.send(new CreateBucketCommand({ Bucket })) : Promise.reject(error),
        )
        .catch((error: unknown) => {
          if ((error as Error).name === 'BucketAlreadyOwnedByYou') return;
          const cause = `cannot create the bucket ${Bucket}: ${explainStandInError(error, this.url)}`;
          throw new PlatformError('ServiceUnavailable', 503, cause);
        });
    }
  }

  /** An object past the limit is refused by its length, before any of it is read. */
  async read(location: string, abortSignal: AbortSignal): Promise<Buffer> {
    const { GetObjectCommand } = asyncClients();
    const { Body, ContentLength = 0 } = await this.client
      .send(new GetObjectCommand(objectAt(location)), { abortSignal })
      .catch((error: unknown) => {
        const missing = `it is not at ${this.url}; upload it before the call`;
        const cause = statusOf(error) === 404 ? missing : explainStandInError(error, this.url);
        throw new Error(`Cannot read the input ${quote(location)}: ${cause}`, { cause: error });
      });
    const stream = Body as Readable;
    if (ContentLength > ASYNC_PAYLOAD_BYTES) {
      stream.destroy();
      throw new Error(
        `The input is ${ContentLength} bytes, and SageMaker allows ${ASYNC_PAYLOAD_BYTES} at most; split it.`,
      );
    }
    // Joining the chunks at the end would take twice the memory.
    const body = Buffer.alloc(ContentLength);
    let offset = 0;
    for await (const chunk of stream) offset += (chunk as Buffer).copy(body, offset);
    return body;
  }

  async write(location: string, Body: Buffer, ContentType: string | undefined): Promise<void> {
    const { PutObjectCommand } = asyncClients();
    await this.client
      .send(new PutObjectCommand({ ...objectAt(location), Body, ContentType }))
      .catch((error: unknown) => {
        throw new Error(`Cannot write ${location}: ${explainStandInError(error, this.url)}`, { cause: error });
      });
  }
}
