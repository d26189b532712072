import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from 'fastify';
import { messageOf } from '../../core/base/errors';
import {
  CUSTOM_ATTRIBUTES_HEADER,
  INFERENCE_ID_HEADER,
  MAX_PAYLOAD_BYTES,
  payloadLimitOn,
  TARGET_MODEL_HEADER,
} from '../../core/base/platform';
import { PLATFORM_HEADER_CHARACTERS, PLATFORM_STREAM_TIME_FACTOR } from '../shared/limits';
import type { LocalEndpoint, Route } from './endpoint';
import type { Invocation } from './hosted-container';
import { PlatformError } from './platform-error';
import { readWithinLimit } from './read-body';
import { payloadEvents } from './response-stream';

/** SageMaker forwards only these request headers to the container. */
const PASSED_HEADERS = ['content-type', 'accept', CUSTOM_ATTRIBUTES_HEADER, TARGET_MODEL_HEADER, INFERENCE_ID_HEADER];

export type Named = { Params: { name: string } };

/** The SageMaker Runtime API. Requests may be signed with any credentials, or not at all. */
export function createApi(endpointNamed: (name: string) => LocalEndpoint, timeLimitMs: number): FastifyInstance {
  const app = fastify({ frameworkErrors: sendError });
  // The route reads the body itself, so that fastify refuses no content type on the way.
  app.addHttpMethod('POST', { hasBody: false, overrideExisting: true });
  app.addHook('onRequest', async (_request, reply) => void reply.header('x-amzn-RequestId', randomUUID()));
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(() => {
    throw new PlatformError(
      'UnknownOperationException',
      404,
      'smserve local serves InvokeEndpoint, InvokeEndpointAsync and InvokeEndpointWithResponseStream',
    );
  });

  const routeOf = (request: FastifyRequest<Named>, reply: FastifyReply, { body }: Invocation): Route => {
    const endpoint = endpointNamed(request.params.name);
    if (endpoint.options.definition.asyncInference)
      endpoint.sayOnce(
        'warning: it is asynchronous, so AWS refuses this real-time call; use InvokeEndpointAsync, or invoke --async',
      );
    const route = endpoint.route({
      variant: request.headers['x-amzn-sagemaker-target-variant'] as string | undefined,
      component: request.headers['x-amzn-sagemaker-inference-component'] as string | undefined,
    });
    void reply.header('x-Amzn-Invoked-Production-Variant', route.variant.name);
    checkSize(route, 'request', body, (message) => PlatformError.validation(message, 413));
    return route;
  };

  app.post<Named>('/endpoints/:name/invocations', async (request, reply) => {
    const invocation = await readInvocation(request, timeLimitMs);
    const route = routeOf(request, reply, invocation);
    const { status, headers, body } = await route.invoke(invocation);
    if (status >= 400) throw PlatformError.model(status, body.toString());
    checkSize(route, 'response', body, (message) => PlatformError.model(413, message));
    for (const name of ['content-type', CUSTOM_ATTRIBUTES_HEADER])
      if (headers[name]) void reply.header(name, headers[name]);
    return reply.send(body);
  });

  app.post<Named>('/endpoints/:name/invocations-response-stream', async (request, reply) => {
    request.headers.accept = request.headers['x-amzn-sagemaker-accept'] as string | undefined;
    const invocation = await readInvocation(request, timeLimitMs * PLATFORM_STREAM_TIME_FACTOR);
    const response = await routeOf(request, reply, invocation).stream(invocation);
    const status = response.statusCode ?? 0;
    if (status >= 400) throw PlatformError.model(status, await text(response));
    // Closing the connection is how the container learns that its client has disconnected.
    reply.raw.once('close', () => response.destroy());
    if (response.headers['content-type'])
      void reply.header('X-Amzn-SageMaker-Content-Type', response.headers['content-type']);
    return reply
      .type('application/vnd.amazon.eventstream')
      .send(Readable.from(payloadEvents(response, invocation.signal)));
  });
  return app;
}

function checkSize(route: Route, what: string, { length }: Buffer, refuse: (message: string) => PlatformError): void {
  const limit = payloadLimitOn(length, route.variant.serverless !== undefined);
  if (limit?.severity === 'error') throw refuse(`The ${what} is ${length} bytes, ${limit.clause}.`);
  if (limit) route.container.options.print(`warning: a ${what} is ${length} bytes, ${limit.clause}`);
}

function sendError(cause: unknown, _request: FastifyRequest, reply: FastifyReply): void {
  const isCallersFault = ((cause as { statusCode?: number }).statusCode ?? 500) < 500;
  const fallback = isCallersFault
    ? PlatformError.validation(messageOf(cause))
    : new PlatformError('InternalFailure', 500, messageOf(cause));
  const error = cause instanceof PlatformError ? cause : fallback;
  void reply.code(error.status).header('x-amzn-ErrorType', error.type).type('application/json').send(error.body);
}

async function readInvocation(request: FastifyRequest, timeLimitMs: number): Promise<Invocation> {
  const body = await readWithinLimit(request.raw, MAX_PAYLOAD_BYTES, (size) => {
    const message = `The request body is ${size} bytes, ${payloadLimitOn(size)?.clause}. Send fewer rows, or binary tensors in place of JSON.`;
    return PlatformError.validation(message, 413);
  });
  const headers: Record<string, string> = {};
  for (const name of PASSED_HEADERS) {
    const value = request.headers[name];
    if (typeof value !== 'string') continue;
    if (value.length > PLATFORM_HEADER_CHARACTERS) {
      throw PlatformError.validation(
        `${name} has ${value.length} characters, and SageMaker allows ${PLATFORM_HEADER_CHARACTERS}.`,
      );
    }
    headers[name] = value;
  }
  return { headers, body, signal: AbortSignal.timeout(Math.ceil(timeLimitMs)) };
}
