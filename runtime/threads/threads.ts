import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { messageOf, ServingError } from '../../core/base/errors';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import { FairQueue } from '../base/fair-queue';
import type { ListEntry } from '../base/linked-list';
import { Sweeper } from '../base/sweeper';
import { interruptionOf, type RequestContext } from '../model/model';
import { reviveBuffers, type TaskCall, type TaskResult, transferablesOf } from './messages';
import type { Tasks } from './tasks';

/** Above this size, parsing or writing JSON takes longer than handing the work to a helper thread. */
export const HELPER_THREAD_MIN_BYTES = 100_000;

/** The main thread cannot keep more helper threads than this busy. */
const MAX_THREADS = 16;

/** A model whose task has waited this long behind other models' tasks gets one of a few more threads. */
const EXTRA = { afterMs: 25, threads: 4 };

const IDLE_TIMEOUT_MS = 60_000;

/** Large JSON makes much short-lived garbage. This limit saves memory at no cost: see docs/performance.md. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 6 };

/** Says whose turn a task takes, and when it is given up. */
export interface Claim {
  readonly owner: unknown;
  readonly context: RequestContext;
}

const LOADS: Claim = { owner: 'loads', context: { deadline: Number.POSITIVE_INFINITY } };

interface Task extends Claim {
  readonly call: TaskCall;
  readonly queuedAt: number;
  sweeperEntry?: ListEntry;
  resolve(value: unknown): void;
  reject(error: ServingError): void;
}

interface Thread {
  readonly worker: Worker;
  readonly idleTimer: NodeJS.Timeout;
  task?: Task;
}

type ResultOf<Name extends keyof Tasks> = Promise<ReturnType<Tasks[Name]>>;

/** A pool of helper threads, which are started on demand. Models take turns, and one model uses at most one per vCPU. */
export class Threads {
  private readonly threads = new Set<Thread>();
  private readonly queue = new FairQueue<Task>();
  private readonly sweeper = new Sweeper<Task>((task, now) => this.check(task, now), EXTRA.afterMs);
  private readonly size: number;

  constructor(vcpus: number) {
    this.size = Math.min(vcpus, MAX_THREADS);
  }

  /** Runs a task that belongs to a load. */
  run<Name extends keyof Tasks>(name: Name, ...args: Parameters<Tasks[Name]>): ResultOf<Name> {
    return this.runFor(LOADS, name, ...args);
  }

  /** Runs a request's task. The large buffers in its first argument are transferred, and become empty here. */
  runFor<Name extends keyof Tasks>(claim: Claim, name: Name, ...args: Parameters<Tasks[Name]>): ResultOf<Name> {
    return new Promise((resolve, reject) => {
      const { owner, context } = claim;
      const [call, queuedAt] = [{ name, args }, performance.now()];
      const task: Task = { owner, context, call, queuedAt, resolve: resolve as Task['resolve'], reject };
      task.sweeperEntry = this.sweeper.add(task);
      this.queue.add(owner, task);
      this.dispatch();
    });
  }

  private dispatch(): void {
    for (let task = this.takeNext(); task; task = this.takeNext()) {
      try {
        const thread = [...this.threads].find((each) => !each.task) ?? this.start();
        thread.worker.postMessage(task.call, transferablesOf([task.call.args[0]]));
        thread.task = task;
        thread.idleTimer.refresh();
      } catch (error) {
        settle(task, failureOf(error));
      }
    }
  }

  /** An owner that has no task running goes first, so that short tasks need not take turns with long ones. */
  private takeNext(): Task | undefined {
    const owners = [...this.threads].flatMap(({ task }) => (task ? [task.owner] : []));
    if (owners.length < this.size) return this.queue.take(({ owner }) => !owners.includes(owner)) ?? this.queue.take();
    if (owners.length >= this.size + EXTRA.threads) return undefined;
    const queuedBefore = performance.now() - (this.threads.size > owners.length ? 0 : EXTRA.afterMs);
    return this.queue.take(({ owner, queuedAt }) => queuedAt <= queuedBefore && !owners.includes(owner));
  }

  private check(task: Task, now: number): void {
    const error = interruptionOf(task.context, now, 'while its JSON was read or written');
    const thread = error && [...this.threads].find((each) => each.task === task);
    // A task whose caller has gone may finish, because that usually costs less than a new thread.
    if (thread && now < task.context.deadline) return;
    if (thread) this.stop(thread);
    if (thread || (error && this.queue.remove(task.owner, task))) settle(task, { error: error?.toData() });
    this.dispatch();
  }

  private start(): Thread {
    const worker = new Worker(join(BUNDLE_DIRECTORY, 'thread.js'), { resourceLimits: RESOURCE_LIMITS });
    const stopIfIdle = () => {
      if (!thread.task && this.threads.size > 1) this.stop(thread);
    };
    const thread: Thread = { worker, idleTimer: setInterval(stopIfIdle, IDLE_TIMEOUT_MS).unref() };
    const finish = (result: TaskResult) => {
      if (thread.task) settle(thread.task, result);
      thread.task = undefined;
      this.dispatch();
    };
    worker.on('message', (result: TaskResult) => finish(reviveBuffers(result)));
    worker.on('error', (error) => {
      this.stop(thread);
      finish(failureOf(error));
    });
    this.threads.add(thread);
    return thread;
  }

  private stop(thread: Thread): void {
    this.threads.delete(thread);
    clearInterval(thread.idleTimer);
    void thread.worker.terminate();
  }
}

function settle(task: Task, { value, error }: TaskResult): void {
  task.sweeperEntry?.remove();
  if (error) task.reject(ServingError.fromData(error));
  else task.resolve(value);
}

function failureOf(error: unknown): TaskResult {
  return { error: { code: 'INTERNAL', message: `a helper thread failed: ${messageOf(error)}` } };
}
