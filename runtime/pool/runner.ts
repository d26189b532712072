import { ServingError } from '../../core/base/errors';
import { formatOf } from '../../core/formats/registry';
import type { ModelSpec } from '../backends/backend';
import { LinkedList } from '../base/linked-list';
import type { Logger } from '../base/logger';
import type { Job } from '../model/job';
import type { Namespace } from '../model/model';
import type { ModelResult } from '../tensors/inference';
import { handOver, Lease } from '../tensors/lease';
import type { ProcessOptions } from '../workers/launch';
import { type Call, type ModelMessage, type Outcome, type Reply, withKey } from '../workers/messages';
import { type LoadReport, Worker } from '../workers/worker';
import { NotRunError } from '../workers/worker-process';
import { ModelCalls } from './model-calls';
import type { Resources } from './resources';

export interface RunnerOptions {
  readonly namespace: Namespace;
  readonly resources: Resources;
  readonly log: Logger;
  /** The archive's name, on a multi-model endpoint. */
  readonly archive?: string;
  /** The model's own request timeout, which overrides the server's. */
  readonly timeoutSeconds?: number;
}

type Respond = (reply: Reply) => void;

/**
 * Runs jobs on one worker. A `Worker` only exchanges messages with its process; the runner matches responses to jobs,
 * decides what to retry after a crash, and passes on the model's calls to other models.
 */
export class Runner {
  readonly worker: Worker;
  /** What the worker reported about the model. It is set once `load` has resolved. */
  report!: LoadReport;
  loadMs = 0;
  /** Called with the jobs that fail because the worker died as it ran them. */
  onFatal?: (jobs: readonly Job[], reason: string) => void;
  /** Called with a job that the worker has declined while the rest of its batch goes on. */
  onHandBack?: (job: Job) => void;
  /** The jobs of the batches that have been sent to the worker and have not returned. */
  private readonly running = new LinkedList<Job>();
  /** The jobs, by key, for which the model is still sending responses although their batch has returned. */
  private readonly deferred = new Map<number, Job>();
  /** The jobs of the running batch that are no longer this worker's. */
  private readonly handedBack = new Set<Job>();
  /** The jobs whose caller has had part of a response, which a second run would repeat. */
  private readonly begun = new WeakSet<Job>();
  private readonly calls: ModelCalls;
  /** The total time that the worker's batches have spent waiting for calls to other models. */
  private blockedMs = 0;

  constructor(
    spec: ModelSpec,
    processOptions: ProcessOptions,
    private readonly options: RunnerOptions,
  ) {
    const listener = (message: ModelMessage, respond: Respond) => this.receive(message, respond);
    this.worker = new Worker(options.resources.processes, spec, processOptions, listener, options.log);
    const caller = { name: spec.config.name, version: spec.version, worker: this };
    this.calls = new ModelCalls(caller, this.worker, options);
    this.worker.onDeath(({ reason }) => {
      for (const job of this.deferred.values()) job.end(new ServingError('WORKER_DIED', reason));
      this.calls.cancel();
    });
  }

  /** True for a stateless model, whose requests can safely run again after their batch crashed it. */
  get isRetryable(): boolean {
    const { spec } = this.worker;
    return (formatOf(spec).isEngine || this.report.grouping !== undefined) && !spec.config.sequence_batching;
  }

  get activeJobs(): number {
    return this.running.size + this.deferred.size;
  }

  get isBlockedOnCalls(): boolean {
    return this.worker.totalBatchMs > 0 && this.blockedMs > this.worker.totalBatchMs / 2;
  }

  private get timeoutMs(): number {
    return (this.options.timeoutSeconds ?? this.options.resources.settings.timeoutSeconds) * 1000;
  }

  async load(): Promise<void> {
    const startedAt = performance.now();
    this.report = await this.worker.load(this.options.resources.settings.loadTimeoutSeconds * 1000);
    this.loadMs = performance.now() - startedAt;
  }

  isReady(): Promise<boolean> {
    return this.worker.isReady(this.timeoutMs);
  }

  /** Runs a batch and resolves with the jobs that must be requeued. It never rejects: failures end the jobs. */
  async run(jobs: readonly Job[], isPrefetch: boolean, limitMs = this.timeoutMs): Promise<readonly Job[]> {
    const now = performance.now();
    const lease = new Lease();
    const parts = jobs.map((job) => {
      lease.keep(job.request.tensors);
      job.startedAt ??= now;
      job.moveTo(this.running.append(job));
      return withKey(job.request, job.key);
    });
    try {
      const outcomes = await this.worker.execute(parts, { limitMs, isPrefetch, lease });
      if (outcomes.length !== jobs.length)
        throw new Error(`its worker gave ${outcomes.length} responses to ${jobs.length} requests`);
      for (const [index, job] of jobs.entries())
        if (!this.handedBack.delete(job)) this.handleOutcome(job, outcomes[index] as Outcome);
      return [];
    } catch (cause) {
      return this.handleFailure(
        jobs.filter((job) => !this.handedBack.delete(job)),
        ServingError.from(cause),
      );
    } finally {
      lease.release();
    }
  }

  /** Fails a batch's jobs or returns them for a retry. After an engine's crash each runs alone, to find the bad one. */
  private handleFailure(jobs: readonly Job[], error: ServingError): Job[] {
    const shouldRetry = error.code === 'WORKER_DIED' && this.isRetryable && jobs.length > 1;
    if (!(error instanceof NotRunError || shouldRetry)) {
      if (error.code === 'WORKER_DIED') this.onFatal?.(jobs, error.message);
      // A worker that is killed for a timeout may exit before the job's deadline is next checked, so it is checked here.
      for (const job of jobs) if (!job.endIfInterrupted(performance.now())) job.end(error);
    }
    for (const job of jobs) if (this.begun.has(job)) job.end(error);
    const requeued = jobs.filter((job) => !job.hasEnded);
    for (const job of requeued) {
      job.moveTo(undefined);
      job.startedAt = undefined;
      if (!(error instanceof NotRunError)) job.excludeFromBatches();
    }
    return requeued;
  }

  private handleOutcome(job: Job, outcome: Outcome): void {
    if (!outcome.deferred) this.deliver(job, [outcome], true);
    else if (!job.hasEnded) {
      job.moveTo({ remove: () => this.deferred.delete(job.key) });
      this.deferred.set(job.key, job);
      (outcome.reschedule ? job.onReschedule : job.onReleased)?.();
    }
  }

  private handBack(job: Job | undefined): void {
    if (!job) return;
    this.handedBack.add(job);
    job.moveTo(undefined);
    job.startedAt = undefined;
    this.onHandBack?.(job);
  }

  private jobWith(key: number): Job | undefined {
    return this.deferred.get(key) ?? this.running.toArray().find((job) => job.key === key);
  }

  private deliver(job: Job | undefined, parts: readonly ModelResult[], final: boolean): void {
    if (!job || job.hasEnded) return;
    try {
      for (const result of parts) {
        if (result.error) throw ServingError.fromData(result.error);
        job.emit({ tensors: handOver(result.tensors, job.request.lease), parameters: result.parameters });
      }
      if (final) {
        job.end();
        return;
      }
      this.begun.add(job);
      // Each response restarts the timeout, because a healthy stream may last longer than any single request.
      job.context.deadline = performance.now() + this.timeoutMs;
      this.worker.resetTimeLimit();
    } catch (error) {
      job.end(ServingError.from(error));
    }
  }

  private receive(message: ModelMessage, respond: Respond): void {
    const sendValue = (id: number, value: boolean | number) => respond({ kind: 'reply', id, value });
    switch (message.kind) {
      case 'delivery':
        this.deliver(this.jobWith(message.key), message.parts, message.final);
        break;
      case 'handBack':
        for (const key of message.keys) this.handBack(this.jobWith(key));
        break;
      case 'call':
        void this.call(message, respond);
        break;
      case 'cancel':
        this.calls.cancel(message.id);
        break;
      case 'isCancelled':
        sendValue(message.id, this.jobWith(message.key)?.endIfInterrupted(performance.now()) ?? true);
        break;
      case 'isModelReady':
        void this.calls.isReady(message.model, message.version).then((value) => sendValue(message.id, value));
        break;
      case 'metric': {
        const { extraFront, metrics } = this.options.resources;
        const answer = (value: number) => message.id !== undefined && sendValue(message.id, value);
        if (extraFront) void extraFront.applyMetric(message).then(answer);
        else answer(metrics.custom.apply(message, this.options.archive));
      }
    }
  }

  private async call(message: Call, respond: Respond): Promise<void> {
    const startedAt = performance.now();
    await this.calls.serve(message, [...this.running.toArray(), ...this.deferred.values()], respond);
    if (this.calls.isIdle && this.running.size > 0) this.blockedMs += performance.now() - startedAt;
  }
}
