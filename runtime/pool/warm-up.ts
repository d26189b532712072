import { join } from 'node:path';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { type ModelConfig, suppliedInputsOf, type Warmup } from '../../core/config/types';
import { checkRequest } from '../model/check-tensors';
import { Job } from '../model/job';
import { sampleTensor } from '../model/sample-tensor';
import type { ModelRequest } from '../tensors/inference';
import { NotRunError } from '../workers/worker-process';
import type { Runner } from './runner';

/**
 * Slow first runs are the point of warm-up, so it gets SageMaker's maximum start-up time and not a request's timeout.
 */
const WARM_UP_LIMIT_MS = 3600_000;

/** Runs a config's `model_warmup` samples on a worker that has not yet served anyone. A failure fails the load. */
export async function warmUp(runner: Runner, modelDirectory: string): Promise<void> {
  const { config } = runner.report;
  for (const sample of config.model_warmup.filter(({ batch_size }) => batch_size > 0)) {
    try {
      const request = requestOf(config, sample, join(modelDirectory, 'warmup'));
      for (let round = 0; round < Math.max(sample.count, 1); round++) {
        const context = { deadline: performance.now() + WARM_UP_LIMIT_MS };
        const jobs = Array.from({ length: sample.batch_size }, () => new Job(config, request, context, () => {}));
        for (const job of jobs) job.onReschedule = () => job.end();
        const outcomes = Promise.all(jobs.map((job) => job.ended()));
        const notRun = await runner.run(jobs, false, WARM_UP_LIMIT_MS);
        for (const job of notRun) job.end(new NotRunError('its worker died as it warmed up'));
        const failure = (await outcomes).find((error) => error);
        if (failure) throw failure;
      }
    } catch (error) {
      if (error instanceof NotRunError) throw error;
      const { message, trace } = ServingError.from(error).within(`warm-up sample ${quote(sample.name)}`);
      throw new ServingError('LOAD_FAILED', message, { cause: error, trace });
    }
  }
}

function requestOf(config: ModelConfig, { batch_size, inputs }: Warmup, folder: string): ModelRequest {
  const maxBatchSize = Math.max(config.max_batch_size, 1);
  if (batch_size > maxBatchSize)
    throw new Error(`its batch_size is ${batch_size}, and the model takes at most ${maxBatchSize}`);
  const tensors = Object.entries(inputs).map(([name, input]) =>
    sampleTensor(name, input, config.max_batch_size > 0, folder),
  );
  // No scheduler is involved, so a sample brings its own control and state inputs.
  const supplied = tensors.filter(({ name }) => suppliedInputsOf(config).includes(name));
  const request = checkRequest(config, {
    tensors: tensors.filter((tensor) => !supplied.includes(tensor)),
    outputs: [],
    parameters: {},
  });
  return { ...request, tensors: [...request.tensors, ...supplied] };
}
