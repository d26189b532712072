import { writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import {
  InvokeEndpointCommand,
  InvokeEndpointWithResponseStreamCommand,
  ModelError,
  SageMakerRuntimeClient,
} from '@aws-sdk/client-sagemaker-runtime';
import { messageOf, ServingError, systemCode } from '../core/base/errors';
import { FIRST_VARIANT_NAME, NO_COPY_MESSAGE } from '../core/base/platform';
import { explainWriteError, outputStorage } from '../core/files/storage';
import { bufferOf } from '../runtime/tensors/tensor';
import { type AwsOptions, clientConfig, lacksAwsSetup } from './shared/aws';
import { LOCAL_PORT } from './shared/limits';
import { type BodyOptions, printable, requestBody } from './shared/request-body';

export interface InvokeOptions extends BodyOptions, AwsOptions {
  readonly targetModel?: string;
  readonly variant?: string;
  readonly component?: string;
  readonly model?: string;
  readonly stream?: boolean;
  readonly local?: boolean;
  readonly output?: string;
}

export async function invoke(endpoint: string, file: string | undefined, options: InvokeOptions): Promise<void> {
  const request = await requestBody(file, options);
  const url = options.endpointUrl ?? (options.local ? `http://127.0.0.1:${LOCAL_PORT}` : undefined);
  const config = clientConfig({ endpointUrl: url, region: options.region });
  // An emulator's failures are not transient, so the SDK must not retry them.
  const client = new SageMakerRuntimeClient({ ...config, maxAttempts: config.credentials && 1 });
  const input = {
    EndpointName: endpoint,
    TargetVariant: options.variant,
    InferenceComponentName: options.component,
    Body: request.body,
    ContentType: request.contentType,
    CustomAttributes: options.model === undefined ? undefined : `model=${options.model}`,
  };
  try {
    if (options.stream) {
      const { Body = [], InvokedProductionVariant } = await client.send(
        new InvokeEndpointWithResponseStreamCommand(input),
      );
      sayWhoResponded(InvokedProductionVariant, options);
      for await (const { PayloadPart } of Body) process.stdout.write(PayloadPart?.Bytes ?? '');
      return;
    }
    const { Body, ContentType, InvokedProductionVariant } = await client.send(
      new InvokeEndpointCommand({ ...input, TargetModel: options.targetModel }),
    );
    sayWhoResponded(InvokedProductionVariant, options);
    const response = { body: bufferOf(Body ?? new Uint8Array()), contentType: ContentType ?? '' };
    const { output } = options;
    if (output)
      await writeFile(output, response.body).catch((error: unknown) =>
        Promise.reject(explainWriteError(error, outputStorage(dirname(resolve(output))))),
      );
    else console.log(printable(response));
  } catch (error) {
    throw error instanceof ServingError ? error : new ServingError('USAGE', explain(error, url), { cause: error });
  } finally {
    client.destroy();
  }
}

/** It goes to standard error, so that standard output stays the response alone. */
function sayWhoResponded(variant: string | undefined, options: InvokeOptions): void {
  if (variant && variant !== FIRST_VARIANT_NAME && !options.variant) console.error(`The variant ${variant} responded.`);
}

function explain(error: unknown, url: string | undefined): string {
  if (error instanceof ModelError && error.OriginalStatusCode) {
    return `the endpoint responded with ${error.OriginalStatusCode}: ${containerMessage(error.OriginalMessage ?? '')}`;
  }
  if (systemCode(error) === 'ECONNREFUSED' && url) return `nothing is listening at ${url}; start smserve local first`;
  const message = messageOf(error);
  if (NO_COPY_MESSAGE.test(message))
    return 'the component has no copy in service. If it has scaled to zero, this request starts one; try again in some minutes';
  if (/Component Name header is required/.test(message)) return `${message} Name one with --component.`;
  return lacksAwsSetup(error)
    ? `${message}; set up AWS credentials and --region, or add --local to call smserve local`
    : message;
}

function containerMessage(body: string): string {
  try {
    return String(JSON.parse(body).error ?? body);
  } catch {
    return body;
  }
}
