import { join } from 'node:path';
import { type ModelConfig, suppliedInputsOf, type Warmup } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import { withCause } from '../base/errors';
import { checkRequest } from '../model/check-tensors';
import { Job } from '../model/job';
import { sampleTensor } from '../model/sample-tensor';
import type { ModelRequest } from '../tensors/inference';
import { NotRun } from '../workers/worker-process';
import type { Runner } from './runner';

/** Warm-up is where slow first runs belong, so it gets SageMaker's longest start-up time, and not a request's. */
const WARM_UP_LIMIT_MS = 3600_000;

/** Runs a config's `model_warmup` samples on a worker that has not yet served anyone. A failure fails the load. */
export async function warmUp(runner: Runner, modelDirectory: string): Promise<void> {
  const { config } = runner.report;
  for (const sample of config.model_warmup.filter(({ batch_size }) => batch_size > 0)) {
    try {
      const request = requestOf(config, sample, join(modelDirectory, 'warmup'));
      for (let round = 0; round < Math.max(sample.count, 1); round++) {
        const trace = { deadline: performance.now() + WARM_UP_LIMIT_MS };
        const jobs = Array.from({ length: sample.batch_size }, () => new Job(config, request, trace, () => {}));
        for (const job of jobs) job.onReschedule = () => job.end();
        const endings = Promise.all(jobs.map((job) => job.ended()));
        const returned = await runner.run(jobs, false, WARM_UP_LIMIT_MS);
        for (const job of returned) job.end(new NotRun('its worker died as it warmed up'));
        const failure = (await endings).find((error) => error);
        if (failure) throw failure;
      }
    } catch (error) {
      if (error instanceof NotRun) throw error;
      const { message, trace } = ServingError.from(error).within(`warm-up sample ${quote(sample.name)}`);
      throw withCause(new ServingError('LOAD_FAILED', message, trace), error);
    }
  }
}

function requestOf(config: ModelConfig, { batch_size, inputs }: Warmup, folder: string): ModelRequest {
  const most = Math.max(config.max_batch_size, 1);
  if (batch_size > most) throw new Error(`its batch_size is ${batch_size}, and the model takes at most ${most}`);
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
