import type { FastifyInstance } from 'fastify';
import { ServingError } from '../../core/errors';
import type { LoadedArchive } from '../scheduling/loaded-archive';
import { invoke } from './invoke';

/** SageMaker's routes for an endpoint with one archive. `current` gives undefined while that is loading. */
export function addSingleModelRoutes(
  app: FastifyInstance,
  current: () => LoadedArchive | undefined,
  timeoutMs: number,
): void {
  const loaded = (): LoadedArchive => {
    const archive = current();
    if (!archive) throw new ServingError('NOT_READY', 'the models are still loading');
    return archive;
  };

  app.route({
    method: ['GET', 'POST'],
    url: '/ping',
    handler: (_request, reply) => {
      const { outage } = loaded();
      if (outage) throw new ServingError('NOT_READY', outage);
      void reply.send();
    },
  });
  app.post('/invocations', (request, reply) => invoke(request, reply, { archive: loaded(), timeoutMs }));
}
