import { traitsOf } from '../../core/backends';
import { ServingError } from '../../core/errors';
import type { ModelSpec } from '../backends/backend';
import { Line } from '../base/linked-list';
import type { Logger } from '../base/logger';
import type { Job } from '../model/job';
import { type Caller, infer, type Namespace } from '../model/model';
import type { ModelResult } from '../tensors/inference';
import type { ProcessOptions } from '../workers/launch';
import { type Call, type ModelMessage, type Outcome, type Reply, withKey } from '../workers/messages';
import { type LoadReport, Worker } from '../workers/worker';
import { NotRun } from '../workers/worker-process';
import { CallTrace } from './call-context';
import type { Resources } from './resources';

export interface RunnerContext {
  readonly namespace: Namespace;
  readonly resources: Resources;
  readonly log: Logger;
  /** Its name on a multi-model endpoint. */
  readonly archive?: string;
  /** The model's own limit on a request, in place of the server's. */
  readonly timeoutSeconds?: number;
}

type Respond = (reply: Reply) => void;

/** The front's side of one worker: it hands over jobs, passes their answers on, and serves what the model asks for. */
export class Runner {
  readonly worker: Worker;
  /** Known once it has loaded. */
  report!: LoadReport;
  /** The jobs of the batches that it has been sent. */
  private readonly running = new Line<Job>();
  /** By their keys, those that the model goes on answering after their batch has returned. */
  private readonly deferred = new Map<number, Job>();
  private readonly calls = new Line<CallTrace>();
  private readonly caller: Caller;
  /** An engine keeps no state, so a request that was in a batch which killed it can run again. */
  private readonly mayRepeat: boolean;
  /** How long it has had a call under way, for a request. */
  private waitedMs = 0;

  constructor(
    spec: ModelSpec,
    options: ProcessOptions,
    private readonly context: RunnerContext,
  ) {
    this.caller = { name: spec.config.name, version: spec.version, worker: this };
    const listener = (message: ModelMessage, respond: Respond) => this.receive(message, respond);
    this.worker = new Worker(context.resources.processes, spec, options, listener, context.log);
    this.mayRepeat = traitsOf(spec.backend).isEngine === true && !spec.config.sequence_batching;
    this.worker.onDeath(({ reason }) => {
      for (const job of this.deferred.values()) job.end(new ServingError('WORKER_DIED', reason));
      this.cancelCalls();
    });
  }

  get openJobs(): number {
    return this.running.size + this.deferred.size;
  }

  get mostlyWaits(): boolean {
    return this.worker.workedMs > 0 && this.waitedMs > this.worker.workedMs / 2;
  }

  private get timeoutMs(): number {
    return (this.context.timeoutSeconds ?? this.context.resources.settings.timeoutSeconds) * 1000;
  }

  async load(): Promise<void> {
    this.report = await this.worker.load(this.context.resources.settings.loadTimeoutSeconds * 1000);
  }

  isReady(): Promise<boolean> {
    return this.worker.isReady(this.timeoutMs);
  }

  /** Resolves when the batch is over, with the jobs that another worker should be given. Failures go to the others. */
  async run(jobs: readonly Job[], isAhead: boolean, limitMs = this.timeoutMs): Promise<readonly Job[]> {
    const now = performance.now();
    const parts = jobs.map((job) => {
      job.startedAt ??= now;
      job.moveTo(this.running.join(job));
      return withKey(job.request, job.key);
    });
    try {
      const outcomes = await this.worker.execute(parts, limitMs, isAhead);
      if (outcomes.length !== jobs.length)
        throw new Error(`its worker gave ${outcomes.length} answers to ${jobs.length} requests`);
      for (const [index, job] of jobs.entries()) this.conclude(job, outcomes[index] as Outcome);
      return [];
    } catch (cause) {
      return this.salvage(jobs, ServingError.from(cause));
    }
  }

  /** Each request of a batch that killed an engine runs again alone, so that only the one at fault fails. */
  private salvage(jobs: readonly Job[], error: ServingError): Job[] {
    const isRepeated = error.code === 'WORKER_DIED' && this.mayRepeat && jobs.length > 1;
    // A worker that is stopped at the time limit may be gone before the request's own watch has seen the time.
    if (!(error instanceof NotRun || isRepeated))
      for (const job of jobs) if (!job.endIfUnwanted(performance.now())) job.end(error);
    const returned = jobs.filter((job) => !job.isOver);
    for (const job of returned) {
      job.moveTo(undefined);
      job.startedAt = undefined;
      if (!(error instanceof NotRun)) job.setApart();
    }
    return returned;
  }

  private conclude(job: Job, outcome: Outcome): void {
    if (!outcome.deferred) this.deliver(job, [outcome], true);
    else if (!job.isOver) {
      job.moveTo({ leave: () => this.deferred.delete(job.key) });
      this.deferred.set(job.key, job);
      (outcome.reschedule ? job.onReschedule : job.onReleased)?.();
    }
  }

  private jobWith(key: number): Job | undefined {
    return this.deferred.get(key) ?? this.running.list().find((job) => job.key === key);
  }

  private deliver(job: Job | undefined, parts: readonly ModelResult[], final: boolean): void {
    if (!job || job.isOver) return;
    try {
      for (const result of parts) {
        if (result.error) throw ServingError.fromData(result.error);
        job.emit(result);
      }
      if (final) {
        job.end();
        return;
      }
      // The limit is on silence, since a stream may rightly last longer than any one request.
      job.trace.deadline = performance.now() + this.timeoutMs;
      this.worker.noteProgress();
    } catch (error) {
      job.end(ServingError.from(error));
    }
  }

  private receive(message: ModelMessage, respond: Respond): void {
    const { namespace, resources } = this.context;
    const answer = (id: number, value: boolean | number) => respond({ kind: 'reply', id, value });
    switch (message.kind) {
      case 'delivery':
        this.deliver(this.jobWith(message.key), message.parts, message.final);
        break;
      case 'call':
        void this.call(message, respond);
        break;
      case 'cancel':
        for (const call of this.calls.list()) if (call.id === message.id) call.cancel();
        break;
      case 'isCancelled':
        answer(message.id, this.jobWith(message.key)?.endIfUnwanted(performance.now()) ?? true);
        break;
      case 'isModelReady': {
        const { model, version } = message;
        const isOwn = model === this.caller.name && (version ?? this.caller.version) === this.caller.version;
        const ready = isOwn
          ? Promise.resolve(true)
          : namespace.call(this.caller, model, version, ({ outage }) => !outage);
        void ready.catch(() => false).then((value) => answer(message.id, value));
        break;
      }
      case 'metric': {
        const value = resources.metrics.custom.apply(message, this.context.archive);
        if (message.id !== undefined) answer(message.id, value);
      }
    }
  }

  private async call({ id, model, version, streams, parts: [request] }: Call, respond: Respond): Promise<void> {
    const { namespace } = this.context;
    const reply = (parts: ModelResult[], more?: true) => respond({ kind: 'reply', id, parts, more });
    const jobs = [...this.running.list(), ...this.deferred.values()];
    const trace = new CallTrace(id, jobs, this.context.resources.timeoutMs);
    const [place, startedAt] = [this.calls.join(trace), performance.now()];
    try {
      const last = await namespace.call(
        this.caller,
        model,
        version,
        async (target) => {
          if (!streams) return [await infer(target, request, trace)];
          await target.run(request, trace, (answer) => reply([answer], true));
          return [];
        },
        trace,
      );
      reply(last);
    } catch (cause) {
      const error = ServingError.from(cause);
      // The caller's code may drop the error, and this one is not to be missed.
      if (error.code === 'CALL_CYCLE') this.context.log.error({ code: error.code }, error.message);
      reply([{ tensors: [], error: error.toData() }]);
    } finally {
      place.leave();
      if (this.calls.size === 0 && this.running.size > 0) this.waitedMs += performance.now() - startedAt;
    }
  }

  private cancelCalls(): void {
    for (const call of this.calls.list()) call.cancel();
  }
}
