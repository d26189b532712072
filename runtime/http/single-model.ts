import type { FastifyInstance } from 'fastify';
import { ServingError } from '../../core/base/errors';
import type { LoadedArchive } from '../repository/loaded-archive';
import type { Invocation, Router } from './invoke';

/** Returns the endpoint's archive, or throws NOT_READY while it is loading. */
export type GetArchive = () => LoadedArchive;

export function assertHealthy(getArchive: GetArchive): void {
  const { outage } = getArchive();
  if (outage) throw new ServingError('NOT_READY', outage);
}

/** Adds SageMaker's routes for a single-model endpoint, and returns the router for its inference requests. */
export function addSingleModelRoutes(app: FastifyInstance, getArchive: GetArchive, type: Invocation['type']): Router {
  app.route({
    method: ['GET', 'POST'],
    url: '/ping',
    handler: (_request, reply) => {
      assertHealthy(getArchive);
      void reply.send();
    },
  });
  return invocationsRouter(getArchive, type);
}

export function invocationsRouter(getArchive: GetArchive, type: Invocation['type']): Router {
  const route = { locate: () => ({ archive: getArchive(), type }), streams: type === 'generate_stream' };
  return (path) => (/^\/invocations(\?|$)/.test(path) ? route : undefined);
}
