import { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from 'fastify';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { Settings } from '../../core/settings/settings';
import type { Logger } from '../base/logger';
import type { DirectServices } from './direct-connection';
import { errorBody, logFailure } from './failure';
import { createNodeServer } from './node-server';

/**
 * Creates a fastify app that parses no bodies and reports every error in one JSON format. Requests that the router
 * matches bypass fastify, because its overhead would cost as much as running a small model.
 */
export function createApp(settings: Settings, log: Logger, services: DirectServices): FastifyInstance {
  const sendError = (cause: unknown, _request: FastifyRequest, reply: FastifyReply): void => {
    const { statusCode = 500 } = cause as Partial<FastifyError>;
    const error = ServingError.from(cause, statusCode < 500 ? 'REQUEST_MALFORMED' : 'INTERNAL');
    logFailure(log, error);
    void reply.code(error.status).type('application/json').send(errorBody(error));
  };
  const app = fastify({
    serverFactory: (fastifyListener) => createNodeServer(settings, services, fastifyListener),
    routerOptions: { maxParamLength: 1024 },
    frameworkErrors: sendError,
    // No route has a schema, and fastify's own compilers would take several megabytes.
    schemaController: { compilersFactory: { buildValidator: noSchemas, buildSerializer: noSchemas } },
  });
  // fastify refuses a content type that is not well formed, but SageMaker passes on whatever the caller wrote.
  for (const method of ['POST', 'DELETE']) app.addHttpMethod(method, { hasBody: false, overrideExisting: true });
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(({ method, url }) => {
    const routes = settings.multiModel
      ? 'send requests to a multi-model server at POST /models/NAME/invoke'
      : 'send requests to POST /invocations';
    throw new ServingError('ROUTE_NOT_FOUND', `there is no route ${method} ${quote(url)}; ${routes}`);
  });
  return app;
}

function noSchemas(): never {
  throw new Error('routes have no schemas');
}
