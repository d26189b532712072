import type { FastifyInstance } from 'fastify';
import { ServingError } from '../../core/errors';
import type { LoadedArchive } from '../repository/loaded-archive';
import type { Invocation, Router } from './invoke';

/** Gives the archive, and throws while it is loading. */
export type Loaded = () => LoadedArchive;

export function assertHealthy(loaded: Loaded): void {
  const { outage } = loaded();
  if (outage) throw new ServingError('NOT_READY', outage);
}

/** SageMaker's routes for an endpoint with one archive. */
export function addSingleModelRoutes(app: FastifyInstance, loaded: Loaded, type: Invocation['type']): Router {
  app.route({
    method: ['GET', 'POST'],
    url: '/ping',
    handler: (_request, reply) => {
      assertHealthy(loaded);
      void reply.send();
    },
  });
  const route = { locate: () => ({ archive: loaded(), type }), streams: type === 'generate_stream' };
  return (path) => (/^\/invocations(\?|$)/.test(path) ? route : undefined);
}
