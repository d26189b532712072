// `smserve invoke --async`: uploads the request, queues it, and polls for its response or its failure.
import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  InvokeEndpointAsyncCommand,
  type InvokeEndpointAsyncInput,
  type InvokeEndpointAsyncOutput,
  type SageMakerRuntimeClient,
} from '@aws-sdk/client-sagemaker-runtime';
import { messageOf, ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { EncodedBody } from '../../runtime/protocol/encode';
import { bufferOf } from '../../runtime/tensors/tensor';
import { type AwsOptions, lacksAwsSetup } from '../shared/aws';
import { ASYNC_INLINE_BYTES, ASYNC_PAYLOAD_BYTES, ASYNC_TIMEOUT_SECONDS, ASYNC_TTL_SECONDS } from '../shared/limits';
import { asyncClients } from '../shared/load-async-clients';
import { assertOneSource, type BodyOptions, requestBody } from '../shared/request-body';
import { explainStandInError, objectAt } from '../shared/s3';
import { type AsyncStorage, storageOf } from './async-storage';
import { containerMessage } from './explain';

const PAUSE_MS = { first: 100, standIn: 1000, aws: 5000 };

export interface AsyncOptions extends BodyOptions, AwsOptions {
  readonly wait: boolean;
  readonly uploadTo?: string;
  readonly timeLimit?: number;
  readonly s3EndpointUrl?: string;
}

/** A request that is in S3 already has a location, and no body. */
type Request = EncodedBody | { readonly location: string; readonly contentType: string };

/** Returns the response, or with `--no-wait` the JSON that says where it will be. */
export async function queueAndWait(
  client: SageMakerRuntimeClient,
  call: Pick<InvokeEndpointAsyncInput, 'CustomAttributes'> & { readonly EndpointName: string },
  file: string | undefined,
  options: AsyncOptions,
): Promise<EncodedBody> {
  const request = await readRequest(file, options);
  const storage = await storageOf(call.EndpointName, options, options.s3EndpointUrl);
  try {
    const input = await place(request, storage, options.uploadTo);
    const queued = await client.send(
      new InvokeEndpointAsyncCommand({
        ...call,
        ...input,
        ContentType: request.contentType,
        InvocationTimeoutSeconds: options.timeLimit,
      }),
    );
    const { InferenceId: inferenceId, OutputLocation: outputLocation, FailureLocation: failureLocation } = queued;
    if (!options.wait) {
      const body = Buffer.from(JSON.stringify({ inferenceId, outputLocation, failureLocation }));
      return { body, contentType: 'application/json' };
    }
    console.error(`Queued as ${inferenceId}. Waiting for ${outputLocation}`);
    return await poll(queued, storage, ASYNC_TTL_SECONDS.usual + (options.timeLimit ?? ASYNC_TIMEOUT_SECONDS.usual));
  } finally {
    storage.s3.destroy();
  }
}

async function readRequest(file: string | undefined, options: AsyncOptions): Promise<Request> {
  const { contentType, uploadTo } = options;
  if (uploadTo !== undefined && !/^s3:\/\/[^/]/.test(uploadTo))
    throw new ServingError('USAGE', `--upload-to must be a folder such as s3://BUCKET/FOLDER/, got ${quote(uploadTo)}`);
  if (file?.startsWith('s3://')) {
    assertOneSource(file, options);
    if (uploadTo) throw new ServingError('USAGE', `${file} is in S3 already; remove --upload-to`);
    if (!contentType) throw new ServingError('USAGE', `say what ${file} holds with --content-type`);
    return { location: file, contentType };
  }
  if (file) assertFits(statSync(file, { throwIfNoEntry: false })?.size ?? 0);
  const request = await requestBody(file, options);
  assertFits(request.body.length);
  return request;
}

function assertFits(bytes: number): void {
  if (bytes > ASYNC_PAYLOAD_BYTES)
    throw new ServingError(
      'USAGE',
      `the request is ${bytes} bytes, and SageMaker allows ${ASYNC_PAYLOAD_BYTES} at most; split it`,
    );
}

/** A small request goes in the call itself, which needs no right to upload or to describe the endpoint. */
async function place(
  request: Request,
  storage: AsyncStorage,
  uploadTo: string | undefined,
): Promise<Pick<InvokeEndpointAsyncInput, 'Body' | 'InputLocation'>> {
  if ('location' in request) return { InputLocation: request.location };
  const { body: Body, contentType: ContentType } = request;
  if (!uploadTo && Body.length > 0 && Body.length <= ASYNC_INLINE_BYTES) return { Body };
  const InputLocation = (uploadTo ?? (await storage.inputPath())).replace(/\/?$/, '/') + randomUUID();
  const { PutObjectCommand } = asyncClients();
  await storage.s3
    .send(new PutObjectCommand({ ...objectAt(InputLocation), Body, ContentType }))
    .catch((error: unknown) => failAt(storage, `cannot upload the request to ${InputLocation}`, error));
  return { InputLocation };
}

/** AWS does not promise a failure object for a request that expires, so the wait ends when no response can come. */
async function poll(
  { OutputLocation, FailureLocation }: InvokeEndpointAsyncOutput,
  storage: AsyncStorage,
  seconds: number,
): Promise<EncodedBody> {
  const deadline = Date.now() + seconds * 1000;
  const longest = storage.standIn ? PAUSE_MS.standIn : PAUSE_MS.aws;
  for (let pause = PAUSE_MS.first; Date.now() < deadline; pause = Math.min(pause * 1.5, longest)) {
    await sleep(pause);
    const output = await read(storage, OutputLocation);
    if (output) return output;
    const failure = await read(storage, FailureLocation);
    if (failure) throw new ServingError('USAGE', `the request failed: ${containerMessage(failure.body.toString())}`);
  }
  throw new ServingError('USAGE', `the request has expired with no response; see the endpoint's logs`);
}

async function read(storage: AsyncStorage, location: string | undefined): Promise<EncodedBody | undefined> {
  if (!location) return undefined;
  const { GetObjectCommand } = asyncClients();
  try {
    const { Body, ContentType = '' } = await storage.s3.send(new GetObjectCommand(objectAt(location)));
    return { body: bufferOf((await Body?.transformToByteArray()) ?? new Uint8Array()), contentType: ContentType };
  } catch (error) {
    return (error as Error).name === 'NoSuchKey'
      ? undefined
      : failAt(storage, `the request was queued, but ${location} cannot be read`, error);
  }
}

function failAt({ standIn }: AsyncStorage, what: string, error: unknown): never {
  if (lacksAwsSetup(error)) throw error;
  const cause = standIn
    ? explainStandInError(error, standIn)
    : `${messageOf(error)}; a caller needs what grantInvokeAsync grants`;
  throw new ServingError('USAGE', `${what}: ${cause}`, { cause: error });
}
