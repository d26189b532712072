import { createServer, type RequestListener, type Server } from 'node:http';
import type { Settings } from '../../core/settings/settings';
import type { DirectServices } from './direct-connection';
import { NodeExchange } from './exchange';

/** This is longer than a proxy's idle timeout, so that the server never closes a connection that a proxy is reusing. */
const KEEP_ALIVE_MS = 15 * 60_000;

/** Creates a server that runs the inference requests itself, and gives all others to `fallback`. */
export function createNodeServer(
  { timeoutSeconds }: Settings,
  { router, invoker }: DirectServices,
  fallback: RequestListener,
): Server {
  const timeouts = { keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: Math.max(timeoutSeconds, 60) * 1000 };
  return createServer(timeouts, (request, response) => {
    const route = request.method === 'POST' ? router(request.url ?? '') : undefined;
    if (route) void invoker.invoke(new NodeExchange(request, response, invoker), route);
    else fallback(request, response);
  });
}
