import { unescape as decodePath } from 'node:querystring';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { ServingError } from '../../core/base/errors';
import { TARGET_MODEL_HEADER } from '../../core/base/platform';
import { decodeText } from '../../core/base/text';
import type { Logger } from '../base/logger';
import type { ArchiveRegistry, RegisteredArchive } from '../repository/archive-registry';
import type { Invoker, Route, Router } from './invoke';
import type { GetArchive } from './single-model';

const MAX_LOAD_REQUEST_BYTES = 65_536;

type NamedRoute = { Params: { name: string } };

/** Adds SageMaker's routes for a multi-model endpoint, and returns the router for its inference requests. */
export function addMultiModelRoutes(
  app: FastifyInstance,
  registry: ArchiveRegistry,
  invoker: Invoker,
  log: Logger,
): Router {
  // The server is healthy with nothing loaded, and one broken archive must not get the instance replaced.
  app.route({ method: ['GET', 'POST'], url: '/ping', handler: (_request, reply) => void reply.send() });

  app.get('/models', async () => ({ models: registry.list().map(summarise) }));

  app.get<NamedRoute>('/models/:name', async ({ params }) => summarise(registry.get(params.name)));

  app.post('/models', async (request, reply) => {
    const { name, url } = readLoadRequest(await invoker.bodies.read(request.raw, reply.raw, () => registry));
    const archive = targetModelOf(request) ?? name;
    await registry.load(name, url, archive).catch((cause: unknown) => {
      const error = ServingError.from(cause);
      if (error.status < 500 && error.status !== 409) log.error({ archive, code: error.code }, error.message);
      // SageMaker takes a 404 to mean "not loaded", and would retry the load.
      throw error.status === 404 ? new ServingError('ARCHIVE_LAYOUT', error.message, { cause: error }) : error;
    });
    return reply.send();
  });

  app.delete<NamedRoute>('/models/:name', async (request, reply) => {
    await registry.unload(request.params.name);
    log.info({ event: 'unloaded', archive: targetModelOf(request) ?? request.params.name }, 'unloaded');
    return reply.send();
  });

  return (path) => {
    const name = archiveNameIn(path);
    return name === undefined ? undefined : archiveRoute(name, () => registry.get(name).archive, registry.explain);
  };
}

/** Returns the name of the archive that an inference request is for, or undefined for any other path. */
export function archiveNameIn(path: string): string | undefined {
  const name = /^\/models\/([^/?]+)\/invoke(\?|$)/.exec(path)?.[1];
  return name && decodePath(name);
}

export function archiveRoute(archiveName: string, getArchive: GetArchive, explain = (error: unknown) => error): Route {
  const translateError = (error: ServingError) =>
    error.status === 404
      ? new ServingError('MODEL_REJECTED_INPUT', error.message, { cause: error })
      : ServingError.from(explain(error));
  return {
    locate: (headers) => ({
      archive: getArchive(),
      type: 'infer',
      entryAlias: headers.get(TARGET_MODEL_HEADER) ?? archiveName,
      archiveName,
      translateError,
    }),
  };
}

function summarise({ name, url }: RegisteredArchive): { modelName: string; modelUrl: string } {
  return { modelName: name, modelUrl: url };
}

function targetModelOf({ headers }: FastifyRequest): string | undefined {
  return headers[TARGET_MODEL_HEADER] as string | undefined;
}

function readLoadRequest(body: Buffer): { name: string; url: string } {
  let cause: unknown;
  try {
    const { model_name: name, url } = JSON.parse(decodeText(body.subarray(0, MAX_LOAD_REQUEST_BYTES)));
    if (typeof name === 'string' && typeof url === 'string' && name) return { name, url };
  } catch (error) {
    cause = error;
  }
  throw new ServingError(
    'REQUEST_MALFORMED',
    'a load request must be JSON with two strings: {"model_name": NAME, "url": FOLDER}',
    { cause },
  );
}
