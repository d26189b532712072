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

/**
 * The main thread reads and writes this much JSON itself in one turn of its event loop, which is quicker than a helper
 * thread would be. It does small pieces regardless, since those cost no more than handing them over.
 */
const INLINE = { bytesPerTurn: 100_000, smallBytes: 4096 };

/** The main thread cannot keep more helper threads than this busy. */
const MAX_THREADS = 16;

/** A model whose task has waited this long behind other models' tasks gets one of a few more threads. */
const EXTRA = { afterMs: 25, threads: 4 };

const IDLE_TIMEOUT_MS = 60_000;

/** A task that is given up keeps its thread until it has run this long, because a new thread costs more than most tasks. */
const MIN_RUN_MS = 1000;

const WHERE = 'while its body was decoded or its response encoded';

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
  startedAt: number;
}

type ResultOf<Name extends keyof Tasks> = Promise<Awaited<ReturnType<Tasks[Name]>>>;

/** A pool of helper threads, which are started on demand. Models take turns, and one model uses at most one per vCPU. */
export class Threads {
  private readonly threads = new Set<Thread>();
  private readonly queue = new FairQueue<Task>();
  private readonly sweeper = new Sweeper<Task>((task, now) => this.check(task, now), EXTRA.afterMs);
  private readonly size: number;
  private inlineBytes = 0;
  private sweptAt = 0;

  constructor(vcpus: number) {
    this.size = Math.min(vcpus, MAX_THREADS);
  }

  /** Decides whether the caller should do the work on that many bytes of JSON itself, and counts them if so. */
  allowsInline(owner: unknown, bytes: number): boolean {
    if (bytes <= INLINE.smallBytes) return true;
    // A model with a backlog would otherwise take the main thread's allowance in every turn.
    if (this.inlineBytes + bytes > INLINE.bytesPerTurn || this.queue.has(owner)) return false;
    if (this.inlineBytes === 0)
      setImmediate(() => {
        this.inlineBytes = 0;
      });
    this.inlineBytes += bytes;
    return true;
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

  /** Ends the threads that have no task. Each holds about 20 MB, and many endpoints need none once they have loaded. */
  stopIdle(): void {
    for (const thread of this.threads) if (!thread.task) this.stop(thread);
  }

  private dispatch(): void {
    for (let task = this.takeNext(); task; task = this.takeNext()) {
      const interruption = interruptionOf(task.context, performance.now(), WHERE);
      if (interruption) {
        settle(task, { error: interruption.toData() });
        continue;
      }
      try {
        const thread = [...this.threads].find((each) => !each.task) ?? this.start();
        thread.worker.postMessage(task.call, transferablesOf([task.call.args[0]]));
        thread.task = task;
        thread.startedAt = performance.now();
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
    if (now !== this.sweptAt) this.dispatch();
    this.sweptAt = now;
    const error = interruptionOf(task.context, now, WHERE);
    if (!error) return;
    const thread = [...this.threads].find((each) => each.task === task);
    if (!thread) {
      if (this.queue.remove(task.owner, task)) settle(task, { error: error.toData() });
      return;
    }
    task.reject(error);
    if (now - thread.startedAt < MIN_RUN_MS) return;
    task.sweeperEntry?.remove();
    this.stop(thread);
    this.dispatch();
  }

  private start(): Thread {
    const worker = new Worker(join(BUNDLE_DIRECTORY, 'thread.js'));
    const stopIfIdle = () => {
      if (!thread.task && this.threads.size > 1) this.stop(thread);
    };
    const thread: Thread = { worker, startedAt: 0, idleTimer: setInterval(stopIfIdle, IDLE_TIMEOUT_MS).unref() };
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
