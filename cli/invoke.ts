import { writeFile } from 'node:fs/promises';
import {
  InvokeEndpointCommand,
  InvokeEndpointWithResponseStreamCommand,
  ModelError,
  SageMakerRuntimeClient,
} from '@aws-sdk/client-sagemaker-runtime';
import { messageOf, ServingError, systemCode } from '../core/errors';
import { bufferOf } from '../runtime/tensors/tensor';
import { type BodyOptions, printable, requestBody } from './invoke-body';
import { LOCAL_PORT, LOCAL_REGION } from './local/limits';

export interface InvokeOptions extends BodyOptions {
  readonly targetModel?: string;
  readonly model?: string;
  readonly stream?: boolean;
  readonly local?: boolean;
  readonly endpointUrl?: string;
  readonly region?: string;
  readonly output?: string;
}

export async function invoke(endpoint: string, file: string | undefined, options: InvokeOptions): Promise<void> {
  const request = await requestBody(file, options);
  const url = options.endpointUrl ?? (options.local ? `http://127.0.0.1:${LOCAL_PORT}` : undefined);
  const client = createClient(url, options.region);
  const input = {
    EndpointName: endpoint,
    Body: request.body,
    ContentType: request.contentType,
    CustomAttributes: options.model === undefined ? undefined : `model=${options.model}`,
  };
  try {
    if (options.stream) {
      const { Body = [] } = await client.send(new InvokeEndpointWithResponseStreamCommand(input));
      for await (const { PayloadPart } of Body) process.stdout.write(PayloadPart?.Bytes ?? '');
      return;
    }
    const { Body, ContentType } = await client.send(
      new InvokeEndpointCommand({ ...input, TargetModel: options.targetModel }),
    );
    const answer = { body: bufferOf(Body ?? new Uint8Array()), contentType: ContentType ?? '' };
    if (options.output) await writeFile(options.output, answer.body);
    else console.log(printable(answer));
  } catch (error) {
    throw error instanceof ServingError ? error : new ServingError('USAGE', explain(error, url));
  } finally {
    client.destroy();
  }
}

function createClient(url: string | undefined, region: string | undefined): SageMakerRuntimeClient {
  if (url !== undefined && !(URL.canParse(url) && /^https?:/.test(url))) {
    throw new ServingError(
      'USAGE',
      `--endpoint-url must be an address such as http://127.0.0.1:${LOCAL_PORT}, got ${url}`,
    );
  }
  // The SDK is bundled at a fixed version, so its notice about future releases is of no use to our users.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const isLoopback = url !== undefined && ['127.0.0.1', 'localhost', '[::1]'].includes(new URL(url).hostname);
  if (!isLoopback) return new SageMakerRuntimeClient({ endpoint: url, region });
  // The emulator checks no signature, so there is no reason to look for real credentials, or to have any.
  const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };
  return new SageMakerRuntimeClient({
    endpoint: url,
    region: region ?? LOCAL_REGION,
    credentials,
    defaultsMode: 'standard',
    maxAttempts: 1,
  });
}

function explain(error: unknown, url: string | undefined): string {
  if (error instanceof ModelError && error.OriginalStatusCode) {
    return `the endpoint answered ${error.OriginalStatusCode}: ${containerMessage(error.OriginalMessage ?? '')}`;
  }
  if (systemCode(error) === 'ECONNREFUSED' && url) return `nothing is listening at ${url}; start smserve local first`;
  const message = messageOf(error);
  const lacksAwsSetup = /Region is missing/.test(message) || (error as Error).name === 'CredentialsProviderError';
  return lacksAwsSetup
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
