import { writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import {
  InvokeEndpointCommand,
  InvokeEndpointWithResponseStreamCommand,
  SageMakerRuntimeClient,
} from '@aws-sdk/client-sagemaker-runtime';
import { ServingError } from '../core/base/errors';
import { FIRST_VARIANT_NAME } from '../core/base/platform';
import { explainWriteError, outputStorage } from '../core/files/storage';
import type { EncodedBody } from '../runtime/protocol/encode';
import { bufferOf } from '../runtime/tensors/tensor';
import { explain } from './invoke/explain';
import { assertStreamEndedWell, printStream } from './invoke/print-stream';
import { type AsyncOptions, queueAndWait } from './invoke/queue-and-wait';
import { clientConfig } from './shared/aws';
import { LOCAL_PORT } from './shared/limits';
import { printable, requestBody } from './shared/request-body';

export interface InvokeOptions extends AsyncOptions {
  readonly targetModel?: string;
  readonly variant?: string;
  readonly component?: string;
  readonly model?: string;
  readonly stream?: boolean;
  readonly async?: boolean;
  readonly local?: boolean;
  readonly output?: string;
}

export async function invoke(endpoint: string, file: string | undefined, options: InvokeOptions): Promise<void> {
  const url = options.endpointUrl ?? (options.local ? `http://127.0.0.1:${LOCAL_PORT}` : undefined);
  const config = clientConfig({ endpointUrl: url, region: options.region });
  // An emulator's failures are not transient, so the SDK must not retry them.
  const client = new SageMakerRuntimeClient({ ...config, maxAttempts: config.credentials && 1 });
  const call = {
    EndpointName: endpoint,
    CustomAttributes: options.model === undefined ? undefined : `model=${options.model}`,
  };
  try {
    if (options.async)
      return await show(await queueAndWait(client, call, file, { ...options, endpointUrl: url }), options.output);
    const request = await requestBody(file, options);
    const input = {
      ...call,
      TargetVariant: options.variant,
      InferenceComponentName: options.component,
      Body: request.body,
      ContentType: request.contentType,
    };
    if (options.stream) {
      const { Body = [], InvokedProductionVariant } = await client.send(
        new InvokeEndpointWithResponseStreamCommand(input),
      );
      sayWhoResponded(InvokedProductionVariant, options);
      return await printStream(Body);
    }
    const { Body, ContentType, InvokedProductionVariant } = await client.send(
      new InvokeEndpointCommand({ ...input, TargetModel: options.targetModel }),
    );
    sayWhoResponded(InvokedProductionVariant, options);
    await show({ body: bufferOf(Body ?? new Uint8Array()), contentType: ContentType ?? '' }, options.output);
  } catch (error) {
    if (error instanceof ServingError) throw error;
    throw new ServingError('USAGE', explain(error, url, options.async ?? false), { cause: error });
  } finally {
    client.destroy();
  }
}

async function show(response: EncodedBody, output: string | undefined): Promise<void> {
  if (output)
    await writeFile(output, response.body).catch((error: unknown) =>
      Promise.reject(explainWriteError(error, outputStorage(dirname(resolve(output))))),
    );
  else console.log(printable(response));
  if (response.contentType.startsWith('text/event-stream')) assertStreamEndedWell(response.body);
}

/** It goes to standard error, so that standard output stays the response alone. */
function sayWhoResponded(variant: string | undefined, options: InvokeOptions): void {
  if (variant && variant !== FIRST_VARIANT_NAME && !options.variant) console.error(`The variant ${variant} responded.`);
}
