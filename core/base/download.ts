import * as http from 'node:http';
import { messageOf } from './errors';

let isProxySet = false;

/** `fetch`, through the proxy that HTTPS_PROXY names, and with the reason for a failure in its message. */
export async function download(url: string, options: RequestInit): Promise<Response> {
  // Node has this from 24.14 on, which the image's is. An earlier one connects directly.
  if (!isProxySet) (http as { setGlobalProxyFromEnv?(): void }).setGlobalProxyFromEnv?.();
  isProxySet = true;
  return fetch(url, options).catch((error: Error) => {
    throw new Error(messageOf(error.cause ?? error) || messageOf(error), { cause: error });
  });
}
