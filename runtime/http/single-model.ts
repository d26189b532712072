import type { FastifyInstance } from 'fastify';
import { ServingError } from '../../core/errors';
import type { LoadedArchive } from '../scheduling/loaded-archive';
import type { Shortcut } from './app';
import type { Invocation, Invoker } from './invoke';

/** Gives the archive, and throws while it is loading. */
export type Loaded = () => LoadedArchive;

export function assertHealthy(loaded: Loaded): void {
  const { outage } = loaded();
  if (outage) throw new ServingError('NOT_READY', outage);
}

/** SageMaker's routes for an endpoint with one archive. */
export function addSingleModelRoutes(
  app: FastifyInstance,
  loaded: Loaded,
  type: Invocation['type'],
  invoker: Invoker,
): Shortcut {
  app.route({
    method: ['GET', 'POST'],
    url: '/ping',
    handler: (_request, reply) => {
      assertHealthy(loaded);
      void reply.send();
    },
  });
  const locate = () => ({ archive: loaded(), type });
  return (request, response) => {
    const isInvocation = request.method === 'POST' && /^\/invocations(\?|$)/.test(request.url ?? '');
    if (isInvocation) void invoker.invoke(request, response, locate);
    return isInvocation;
  };
}
