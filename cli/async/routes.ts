import type { FastifyInstance } from 'fastify';
import type { Named } from '../local/api';
import { storagePathOf } from '../shared/s3';
import type { AsyncInference } from './async-inference';
import { readAsyncRequest } from './read-request';

/** Adds InvokeEndpointAsync to the emulator's API, and the route at which `smserve invoke` asks where to upload. */
export function addAsyncRoutes(app: FastifyInstance, asyncInference: AsyncInference): void {
  app.post<Named>('/endpoints/:name/async-invocations', async (request, reply) => {
    const call = await readAsyncRequest(request.raw);
    const { outputLocation, failureLocation } = await asyncInference.enqueue(request.params.name, call);
    return reply
      .code(202)
      .header('X-Amzn-SageMaker-OutputLocation', outputLocation)
      .header('X-Amzn-SageMaker-FailureLocation', failureLocation)
      .send({ InferenceId: call.inferenceId });
  });

  app.get<Named>(storagePathOf(':name'), (request) => asyncInference.storageOf(request.params.name));
}
