import { ServingError } from '../../core/errors';
import type { ModelSpec } from '../backends/backend';
import type { Logger } from '../logger';
import type { ModelResult } from '../tensors/inference';
import type { Hosting } from '../workers/hosts';
import type { Call, Delivery, ModelMessage, Outcome, Reply } from '../workers/messages';
import { type LoadReport, Worker } from '../workers/worker';
import type { Job } from './job';
import { type Caller, cancellable, infer, type Namespace } from './model';
import type { Resources } from './resources';

export interface RunnerContext {
  readonly namespace: Namespace;
  readonly resources: Resources;
  readonly log: Logger;
  /** The model's own limit on a request, in place of the server's. */
  readonly timeoutSeconds?: number;
}

type Respond = (reply: Reply) => void;

/** The front's side of one worker: it hands over jobs, passes their answers on, and serves what the model asks for. */
export class Runner {
  readonly worker: Worker;
  /** Known once it has loaded. */
  report!: LoadReport;
  /** The jobs that the model has not finished. A decoupled model's stay here after its batch has returned. */
  private readonly open = new Map<number, Job>();
  private readonly calls = new Map<number, AbortController>();
  private readonly caller: Caller;
  private lastKey = 0;

  constructor(
    spec: ModelSpec,
    hosting: Hosting,
    private readonly context: RunnerContext,
  ) {
    this.caller = { name: spec.config.name, version: spec.version, worker: this };
    const listener = (message: ModelMessage, respond: Respond) => this.receive(message, respond);
    this.worker = new Worker(context.resources.hosts, spec, hosting, listener, context.log);
    this.worker.onDeath((reason) => {
      for (const job of this.open.values()) job.end(new ServingError('WORKER_DIED', reason));
      this.cancelCalls();
    });
  }

  get openJobs(): number {
    return this.open.size;
  }

  private get timeoutMs(): number {
    return (this.context.timeoutSeconds ?? this.context.resources.settings.timeoutSeconds) * 1000;
  }

  async load(): Promise<void> {
    this.report = await this.worker.load();
  }

  /** Resolves when the worker can take another batch. Failures go to the jobs. */
  async run(jobs: readonly Job[], limitMs = this.timeoutMs): Promise<void> {
    const parts = jobs.map((job) => {
      const key = ++this.lastKey;
      job.startedAt ??= performance.now();
      this.open.set(key, job);
      void job.ended.then((error) => {
        this.open.delete(key);
        if (error?.code === 'CANCELLED' && this.open.size === 0) this.cancelCalls();
      });
      return { ...job.request, key };
    });
    try {
      const outcomes = await this.worker.execute(parts, limitMs);
      if (outcomes.length !== jobs.length)
        throw new Error(`its worker gave ${outcomes.length} answers to ${jobs.length} requests`);
      for (const [index, { key }] of parts.entries()) this.conclude(key, outcomes[index] as Outcome);
    } catch (error) {
      for (const job of jobs) job.end(ServingError.from(error));
    }
  }

  private conclude(key: number, outcome: Outcome): void {
    const job = this.open.get(key);
    if (!outcome.deferred) this.deliver({ key, final: true, parts: [outcome] });
    else if (job && !job.isOver) (outcome.reschedule ? job.onReschedule : job.onReleased)?.();
  }

  private deliver({ key, final, parts }: Omit<Delivery, 'kind'>): void {
    const job = this.open.get(key);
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
        this.deliver(message);
        break;
      case 'call':
        void this.call(message, respond);
        break;
      case 'cancel':
        this.calls.get(message.id)?.abort();
        break;
      case 'isCancelled':
        answer(message.id, this.open.get(message.key)?.isOver ?? true);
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
        const value = resources.modelMetrics.apply(message);
        if (message.id !== undefined) answer(message.id, value);
      }
    }
  }

  private async call({ id, model, version, streams, parts: [request] }: Call, respond: Respond): Promise<void> {
    const { namespace, resources } = this.context;
    const reply = (parts: ModelResult[], more?: true) => respond({ kind: 'reply', id, parts, more });
    // The call is made for all the worker's jobs, so it may take as long as any of their callers waits.
    const deadlines = [...this.open.values()].map((job) => job.trace.deadline);
    const deadline = deadlines.length > 0 ? Math.max(...deadlines) : performance.now() + resources.timeoutMs;
    const cancellation = cancellable();
    this.calls.set(id, cancellation);
    const trace = { deadline, signal: cancellation.signal };
    try {
      const last = await namespace.call(this.caller, model, version, async (target) => {
        if (!streams) return [await infer(target, request, trace)];
        await target.run(request, trace, (answer) => reply([answer], true));
        return [];
      });
      reply(last);
    } catch (cause) {
      const error = ServingError.from(cause);
      // The caller's code may drop the error, and this one is not to be missed.
      if (error.code === 'CALL_CYCLE') this.context.log.error({ code: error.code }, error.message);
      reply([{ tensors: [], error: error.toData() }]);
    } finally {
      this.calls.delete(id);
    }
  }

  private cancelCalls(): void {
    for (const call of this.calls.values()) call.abort();
  }
}
