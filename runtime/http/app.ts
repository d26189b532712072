import { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from 'fastify';
import { ServingError } from '../../core/errors';
import { type Settings, variableOf } from '../../core/settings';
import { quote } from '../../core/text';
import type { Logger } from '../logger';

/** Longer than a proxy keeps an idle connection, so that it is never the server that closes one in use. */
const KEEP_ALIVE_MS = 15 * 60_000;

/** A fastify app that takes every body as bytes, whatever its content type, and answers every failure in one form. */
export function createApp(settings: Settings, log: Logger): FastifyInstance {
  const answerError = (cause: unknown, request: FastifyRequest, reply: FastifyReply): void => {
    const error = toServingError(cause, settings);
    // A caller's mistake can quote the caller's data, which does not belong in a log.
    if (error.status >= 500 && error.code !== 'NOT_READY' && error.code !== 'QUEUE_REFUSED') {
      const stack = error.code === 'INTERNAL' ? (error.cause as Error | undefined)?.stack : undefined;
      log.error({ code: error.code, route: request.routeOptions.url, stack }, error.message);
    }
    void reply.code(error.status).type('application/json').send({ error: error.message, code: error.code });
  };

  const app = fastify({
    bodyLimit: Math.floor(settings.maxBodyMb * 2 ** 20),
    keepAliveTimeout: KEEP_ALIVE_MS,
    routerOptions: { maxParamLength: 1024 },
    frameworkErrors: answerError,
  });
  takeBodiesAsBytes(app);
  app.setErrorHandler(answerError);
  app.setNotFoundHandler(({ method, url }) => {
    const routes = settings.multiModel
      ? 'a multi-model server answers at POST /models/NAME/invoke'
      : 'send requests to POST /invocations';
    throw new ServingError('ROUTE_NOT_FOUND', `there is no route ${method} ${quote(url)}; ${routes}`);
  });
  return app;
}

const originalContentType = new WeakMap<FastifyRequest, string>();

/** fastify refuses a content type that is not well formed, but SageMaker passes on whatever the caller wrote. */
function takeBodiesAsBytes(app: FastifyInstance): void {
  app.addHook('onRequest', (request, _reply, done) => {
    const { headers } = request.raw;
    if (headers['content-type'] !== undefined) originalContentType.set(request, headers['content-type']);
    delete headers['content-type'];
    done();
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
}

export function contentTypeOf(request: FastifyRequest): string | undefined {
  return originalContentType.get(request);
}

export function headerOf(request: FastifyRequest, name: string): string | undefined {
  return request.headers[name] as string | undefined;
}

function toServingError(error: unknown, { maxBodyMb }: Settings): ServingError {
  if (error instanceof ServingError) return error;
  const { statusCode = 500 } = error as Partial<FastifyError>;
  if (statusCode === 413) {
    return new ServingError(
      'REQUEST_TOO_LARGE',
      `the body is larger than ${maxBodyMb} MB; send less, or raise ${variableOf('maxBodyMb')}`,
    );
  }
  return ServingError.from(error, statusCode < 500 ? 'REQUEST_MALFORMED' : 'INTERNAL');
}
