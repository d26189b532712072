import { createServer } from 'node:http';
import { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from 'fastify';
import { ServingError } from '../../core/errors';
import type { Settings } from '../../core/settings';
import { quote } from '../../core/text';
import type { Logger } from '../base/logger';
import { NodeExchange } from './exchange';
import { failureText, logFailure } from './failure';
import type { Invoker, Router } from './invoke';

/** Longer than a proxy keeps an idle connection, so that it is never the server that closes one in use. */
const KEEP_ALIVE_MS = 15 * 60_000;

/**
 * A fastify app that reads no body itself, and answers every failure in one form. What `router` knows
 * goes to the invoker without it: fastify's own work on an invocation would cost as much as a small model's.
 */
export function createApp(settings: Settings, log: Logger, router: Router, invoker: Invoker): FastifyInstance {
  const answerError = (cause: unknown, _request: FastifyRequest, reply: FastifyReply): void => {
    const { statusCode = 500 } = cause as Partial<FastifyError>;
    const error = ServingError.from(cause, statusCode < 500 ? 'REQUEST_MALFORMED' : 'INTERNAL');
    logFailure(log, error);
    void reply.code(error.status).type('application/json').send(failureText(error));
  };
  const timeouts = { keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: Math.max(settings.timeoutSeconds, 60) * 1000 };
  const app = fastify({
    serverFactory: (answerByApp) =>
      createServer(timeouts, (request, response) => {
        const route = request.method === 'POST' ? router(request.url ?? '') : undefined;
        if (route) void invoker.invoke(new NodeExchange(request, response, invoker.bodies), route);
        else answerByApp(request, response);
      }),
    routerOptions: { maxParamLength: 1024 },
    frameworkErrors: answerError,
  });
  // fastify refuses a content type that is not well formed, but SageMaker passes on whatever the caller wrote.
  for (const method of ['POST', 'DELETE']) app.addHttpMethod(method, { hasBody: false, overrideExisting: true });
  app.setErrorHandler(answerError);
  app.setNotFoundHandler(({ method, url }) => {
    const routes = settings.multiModel
      ? 'a multi-model server answers at POST /models/NAME/invoke'
      : 'send requests to POST /invocations';
    throw new ServingError('ROUTE_NOT_FOUND', `there is no route ${method} ${quote(url)}; ${routes}`);
  });
  return app;
}
