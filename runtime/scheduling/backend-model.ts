import { join } from 'node:path';
import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { CallModel } from '../backends/backend';
import type { ModelRequest } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import { checkRequest, selectOutputs } from './check-tensors';
import { Job } from './job';
import { readLabels } from './labels';
import type { FindModel, Model, Trace } from './model';
import { QueueScheduler } from './queue-scheduler';
import { type PoolRequest, type StartedPool, startPool } from './start-pool';
import type { Slot, WorkerPool } from './worker-pool';

/** A model that runs in workers. */
export class BackendModel implements Model {
  static async load(request: PoolRequest, findModel: FindModel): Promise<BackendModel> {
    const labels = readLabels(request.model.config, join(request.root, request.model.directory));
    const started = await startPool(request);
    return new BackendModel(request.version.version, started, labels, findModel, request.resources.timeoutMs);
  }

  readonly config: ModelConfig;
  private readonly pool: WorkerPool;
  private readonly scheduler: QueueScheduler;

  private constructor(
    readonly version: number,
    { pool, config, mostWorkers }: StartedPool,
    private readonly labels: ReadonlyMap<string, readonly string[]>,
    private readonly findModel: FindModel,
    private readonly timeoutMs: number,
  ) {
    this.config = config;
    this.pool = pool;
    this.scheduler = new QueueScheduler(config, pool, mostWorkers, (slot, jobs) => void this.run(slot, jobs));
  }

  get outage(): string | undefined {
    return this.pool.outage;
  }

  async infer(request: ModelRequest, trace: Trace): Promise<RawTensor[]> {
    const { name } = this.config;
    if (trace.callers.includes(name)) {
      throw new ServingError(
        'CALL_CYCLE',
        `models call each other in a cycle: ${[...trace.callers, name].join(' -> ')}`,
      );
    }
    const job = new Job(this.config, checkRequest(this.config, request), trace);
    this.scheduler.submit(job);
    const { tensors, error } = await job.result;
    try {
      if (error) throw ServingError.fromData(error);
      return selectOutputs(this.config, job.request.outputs, tensors);
    } catch (failure) {
      throw ServingError.from(failure).within(`model ${quote(name)}`);
    }
  }

  labelsOf(output: string): readonly string[] {
    return this.labels.get(output) ?? [];
  }

  stop(): Promise<void> {
    return this.pool.stop();
  }

  private async run(slot: Slot, jobs: readonly Job[]): Promise<void> {
    for (const job of jobs) job.isRunning = true;
    try {
      const requests = jobs.map((job) => job.request);
      const results = await this.pool.use(slot, (worker) =>
        worker.execute(requests, this.callerFor(jobs), this.timeoutMs),
      );
      if (results.length !== jobs.length)
        throw new Error(`its worker gave ${results.length} answers to ${jobs.length} requests`);
      for (const [index, result] of results.entries()) jobs[index]?.finish(result);
    } catch (error) {
      for (const job of jobs) job.fail(ServingError.from(error));
    }
  }

  /** A call is made for the whole batch, so it may take as long as any of its callers waits, and holds all of them up. */
  private callerFor(jobs: readonly Job[]): CallModel {
    return async (name, version, request) => {
      const deadline = Math.max(...jobs.map((job) => job.trace.deadline));
      const callers = [...new Set(jobs.flatMap((job) => job.trace.callers)), this.config.name];
      try {
        const target = await this.findModel(name, version);
        return { tensors: await target.infer(request, { deadline, callers }) };
      } catch (error) {
        return { tensors: [], error: ServingError.from(error).toData() };
      }
    };
  }
}
