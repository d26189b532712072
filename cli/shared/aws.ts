import { messageOf, ServingError } from '../../core/base/errors';
import { LOCAL_PORT, LOCAL_REGION } from './limits';

export interface AwsOptions {
  readonly endpointUrl?: string;
  readonly region?: string;
}

interface ClientConfig {
  readonly endpoint?: string;
  readonly region?: string;
  readonly credentials?: { readonly accessKeyId: string; readonly secretAccessKey: string };
  readonly defaultsMode?: 'standard';
}

/** How a command's client reaches AWS, or an emulator of it. */
export function clientConfig({ endpointUrl: endpoint, region }: AwsOptions): ClientConfig {
  if (endpoint !== undefined && !(URL.canParse(endpoint) && /^https?:/.test(endpoint))) {
    throw new ServingError(
      'USAGE',
      `--endpoint-url must be an address such as http://127.0.0.1:${LOCAL_PORT}, got ${endpoint}`,
    );
  }
  // The SDK is bundled at a fixed version, so its notice about future releases is of no use to our users.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  if (!isLoopback(endpoint)) return { endpoint, region };
  // An emulator checks no signature, so there is no reason to look for real credentials, or to have any.
  const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };
  return { endpoint, region: region ?? LOCAL_REGION, credentials, defaultsMode: 'standard' };
}

export function isLoopback(url: string | undefined): url is string {
  return url !== undefined && URL.canParse(url) && ['127.0.0.1', 'localhost', '[::1]'].includes(new URL(url).hostname);
}

export function lacksAwsSetup(error: unknown): boolean {
  return /Region is missing/.test(messageOf(error)) || (error as Error).name === 'CredentialsProviderError';
}
