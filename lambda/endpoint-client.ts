// Sends one request to the endpoint, in real time or through S3, and retries while it may still succeed.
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
import { NO_COPY_MESSAGE } from '../core/base/platform';
import type { DeployVariables, SmokeRequest } from '../toolchain/deployment/smoke-plan';
import { ATTEMPTS_WHILE_DENIED, isDenial, pauseMs } from './retries';

export type Outcome =
  | { readonly kind: 'success'; readonly text: string }
  /** The container responded with an error status. */
  | { readonly kind: 'modelError'; readonly status: number; readonly text: string }
  /** The container did not respond, or SageMaker never reached it. */
  | { readonly kind: 'noResponse'; readonly text: string; readonly isDenied?: boolean }
  /** The model was still loading or had no copy, or the request was still throttled or queued, when the time ran out. */
  | { readonly kind: 'unfinished'; readonly text: string };

/** What a request is sent with, beside its own content. */
export interface Addressing {
  readonly targetModel?: string;
  /** Set for a request that is meant for a shadow variant, which gets only copies of those that name no variant. */
  readonly inferenceId?: string;
}

/** A request is tried more than once, because a model's first one may be slow enough to time out. */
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

  async send(request: SmokeRequest, addressing: Addressing): Promise<Outcome> {
    let waitingFor = 'no response had come';
    try {
      for (let [round, failures] = [1, 0]; ; round++) {
        const outcome = await this.attempt(request, addressing).catch(outcomeOf);
        this.abortSignal.throwIfAborted();
        const isTransient = outcome.kind === 'noResponse' || (outcome.kind === 'modelError' && outcome.status === 503);
        const attempts = outcome.kind === 'noResponse' && outcome.isDenied ? ATTEMPTS_WHILE_DENIED : ATTEMPTS;
        if (outcome.kind !== 'unfinished' && !(isTransient && ++failures < attempts)) return outcome;
        waitingFor = outcome.text;
        await this.pause(round);
      }
    } catch (error) {
      if (!this.abortSignal.aborted) throw error;
      return { kind: 'unfinished', text: waitingFor };
    }
  }

  /** The first archives under a multi-model endpoint's prefix, as TargetModel names them. */
  async listArchives(limit: number): Promise<string[]> {
    const { MODELS_BUCKET: Bucket, MODELS_PREFIX: Prefix = '' } = this.variables;
    const names: string[] = [];
    for await (const { Contents = [] } of paginateListObjectsV2(
      { client: this.s3 },
      { Bucket, Prefix },
      { abortSignal: this.abortSignal },
    )) {
      names.push(...Contents.flatMap(({ Key }) => (Key?.endsWith('.tar.gz') ? Key.slice(Prefix.length) : [])));
      if (names.length >= limit) break;
    }
    return names.slice(0, limit);
  }

  close(): void {
    this.runtime.destroy();
    this.s3.destroy();
  }

  private async attempt(request: SmokeRequest, { targetModel, inferenceId }: Addressing): Promise<Outcome> {
    const { ENDPOINT_NAME: EndpointName, ASYNC_BUCKET: Bucket, ASYNC_PREFIX = '' } = this.variables;
    const { contentType: ContentType, accept: Accept, customAttributes: CustomAttributes } = request;
    const input = { EndpointName, ContentType, Accept, CustomAttributes };
    const [Body, options] = [Buffer.from(request.body, 'base64'), { abortSignal: this.abortSignal }];
    if (!Bucket) {
      const command = new InvokeEndpointCommand({
        ...input,
        Body,
        TargetModel: targetModel,
        TargetVariant: inferenceId ? undefined : this.variables.VARIANT_NAME,
        InferenceComponentName: this.variables.COMPONENT_NAME,
        InferenceId: inferenceId,
      });
      const response = await this.runtime.send(command, options);
      return { kind: 'success', text: response.Body?.transformToString() ?? '' };
    }

    const Key = ASYNC_PREFIX + randomUUID();
    await this.s3.send(new PutObjectCommand({ Bucket, Key, Body }), options);
    const command = new InvokeEndpointAsyncCommand({ ...input, InputLocation: `s3://${Bucket}/${Key}` });
    const { OutputLocation, FailureLocation } = await this.runtime.send(command, options);
    for (let round = 1; ; round++) {
      const [output, failure] = [await this.read(OutputLocation), await this.read(FailureLocation)];
      if (output !== undefined) return { kind: 'success', text: output };
      if (failure !== undefined) {
        const status = Number(/error \((\d+)\)/.exec(failure)?.[1] ?? 500);
        return status ? { kind: 'modelError', status, text: failure } : { kind: 'noResponse', text: failure };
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
    return { kind: 'modelError', status: error.OriginalStatusCode, text: error.OriginalMessage ?? error.message };
  const [{ name }, text] = [error as Error, messageOf(error)];
  if (['ModelNotReadyException', 'ThrottlingException'].includes(name)) return { kind: 'unfinished', text };
  // This very refusal sets off the alarm that starts a copy.
  if (NO_COPY_MESSAGE.test(text)) return { kind: 'unfinished', text };
  return { kind: 'noResponse', text, isDenied: isDenial(error) };
}
