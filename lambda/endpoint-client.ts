// Sends one request to the endpoint, in real time or through S3, and tries again while it may yet succeed.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { GetObjectCommand, NoSuchKey, PutObjectCommand, paginateListObjectsV2, S3Client } from '@aws-sdk/client-s3';
import {
  InvokeEndpointAsyncCommand,
  InvokeEndpointCommand,
  ModelError,
  SageMakerRuntimeClient,
} from '@aws-sdk/client-sagemaker-runtime';
import { messageOf } from '../core/base/errors';
import type { DeployVariables, SmokeRequest } from '../toolchain/deployment/smoke-plan';
import { ATTEMPTS_WHILE_DENIED, isDenial, pauseMs } from './retries';

export type Outcome =
  | { readonly kind: 'answer'; readonly text: string }
  /** The container answered with an error. */
  | { readonly kind: 'refusal'; readonly status: number; readonly text: string }
  /** The container did not answer, or the platform never reached it. */
  | { readonly kind: 'silence'; readonly text: string; readonly isDenied?: boolean }
  | { readonly kind: 'unfinished'; readonly text: string };

/** A first request may be slow enough to time out. */
const ATTEMPTS = 3;

export class EndpointClient {
  private readonly runtime = new SageMakerRuntimeClient();
  private readonly s3 = new S3Client();
  private readonly abortSignal: AbortSignal;

  constructor(
    private readonly variables: DeployVariables,
    deadline: number,
  ) {
    this.abortSignal = AbortSignal.timeout(Math.max(0, Math.ceil(deadline - Date.now())));
  }

  async send(request: SmokeRequest, targetModel?: string): Promise<Outcome> {
    let waitingFor = 'no answer had come';
    try {
      for (let [round, failures] = [1, 0]; ; round++) {
        const outcome = await this.attempt(request, targetModel).catch(outcomeOf);
        this.abortSignal.throwIfAborted();
        const mayPass = outcome.kind === 'silence' || (outcome.kind === 'refusal' && outcome.status === 503);
        const attempts = outcome.kind === 'silence' && outcome.isDenied ? ATTEMPTS_WHILE_DENIED : ATTEMPTS;
        if (outcome.kind !== 'unfinished' && !(mayPass && ++failures < attempts)) return outcome;
        waitingFor = outcome.text;
        await this.pause(round);
      }
    } catch (error) {
      if (!this.abortSignal.aborted) throw error;
      return { kind: 'unfinished', text: waitingFor };
    }
  }

  /** The first archives under a multi-model endpoint's prefix, as TargetModel names them. */
  async listArchives(most: number): Promise<string[]> {
    const { MODELS_BUCKET: Bucket, MODELS_PREFIX: Prefix = '' } = this.variables;
    const names: string[] = [];
    for await (const { Contents = [] } of paginateListObjectsV2(
      { client: this.s3 },
      { Bucket, Prefix },
      { abortSignal: this.abortSignal },
    )) {
      names.push(...Contents.flatMap(({ Key }) => (Key?.endsWith('.tar.gz') ? Key.slice(Prefix.length) : [])));
      if (names.length >= most) break;
    }
    return names.slice(0, most);
  }

  close(): void {
    this.runtime.destroy();
    this.s3.destroy();
  }

  private async attempt(request: SmokeRequest, TargetModel?: string): Promise<Outcome> {
    const { ENDPOINT_NAME: EndpointName, ASYNC_BUCKET: Bucket, ASYNC_PREFIX = '' } = this.variables;
    const { contentType: ContentType, accept: Accept, customAttributes: CustomAttributes } = request;
    const input = { EndpointName, ContentType, Accept, CustomAttributes };
    const [Body, options] = [Buffer.from(request.body, 'base64'), { abortSignal: this.abortSignal }];
    if (!Bucket) {
      const answer = await this.runtime.send(new InvokeEndpointCommand({ ...input, Body, TargetModel }), options);
      return { kind: 'answer', text: answer.Body?.transformToString() ?? '' };
    }

    const Key = ASYNC_PREFIX + randomUUID();
    await this.s3.send(new PutObjectCommand({ Bucket, Key, Body }), options);
    const command = new InvokeEndpointAsyncCommand({ ...input, InputLocation: `s3://${Bucket}/${Key}` });
    const { OutputLocation, FailureLocation } = await this.runtime.send(command, options);
    for (let round = 1; ; round++) {
      const [answer, failure] = [await this.read(OutputLocation), await this.read(FailureLocation)];
      if (answer !== undefined) return { kind: 'answer', text: answer };
      if (failure !== undefined) {
        const status = Number(/error \((\d+)\)/.exec(failure)?.[1] ?? 500);
        return status ? { kind: 'refusal', status, text: failure } : { kind: 'silence', text: failure };
      }
      await this.pause(round);
    }
  }

  private async read(location = ''): Promise<string | undefined> {
    const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.+)$/s.exec(location) ?? [];
    try {
      if (!Bucket) return undefined;
      const { Body } = await this.s3.send(new GetObjectCommand({ Bucket, Key }), { abortSignal: this.abortSignal });
      return await Body?.transformToString();
    } catch (error) {
      if (error instanceof NoSuchKey) return undefined;
      throw error;
    }
  }

  private pause(round: number): Promise<void> {
    return sleep(pauseMs(round), undefined, { signal: this.abortSignal });
  }
}

function outcomeOf(error: unknown): Outcome {
  if (error instanceof ModelError && error.OriginalStatusCode)
    return { kind: 'refusal', status: error.OriginalStatusCode, text: error.OriginalMessage ?? error.message };
  const [{ name }, text] = [error as Error, messageOf(error)];
  if (['ModelNotReadyException', 'ThrottlingException'].includes(name)) return { kind: 'unfinished', text };
  return { kind: 'silence', text, isDenied: isDenial(error) };
}
