import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { messageOf, ServingError } from '../../core/base/errors';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import { reviveBuffers, type TaskCall, type TaskResult, transferablesOf } from './messages';
import type { Tasks } from './tasks';

/** The main thread cannot keep more helper threads than this busy. */
const MAX_THREADS = 16;
const IDLE_TIMEOUT_MS = 60_000;

/** Large JSON makes much short-lived garbage. This limit saves memory at no cost: see docs/performance.md. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 6 };

interface Task {
  readonly call: TaskCall;
  readonly transfers: readonly ArrayBuffer[];
  resolve(value: unknown): void;
  reject(error: ServingError): void;
}

interface Thread {
  readonly worker: Worker;
  readonly idleTimer: NodeJS.Timeout;
  task?: Task;
}

/** A pool of helper threads, which are started on demand up to one per vCPU. */
export class Threads {
  private readonly threads = new Set<Thread>();
  private readonly queue: Task[] = [];

  constructor(private readonly vcpus: number) {}

  /**
   * Runs a task on a helper thread. If the first argument is a large buffer, it is transferred and becomes empty here.
   */
  run<Name extends keyof Tasks>(name: Name, ...args: Parameters<Tasks[Name]>): Promise<ReturnType<Tasks[Name]>> {
    return new Promise((resolve, reject) => {
      this.queue.push({
        call: { name, args },
        transfers: args[0] instanceof Uint8Array ? transferablesOf([args[0]]) : [],
        resolve: resolve as Task['resolve'],
        reject,
      });
      this.dispatch();
    });
  }

  private dispatch(): void {
    while (this.queue.length > 0) {
      const isFull = this.threads.size >= Math.min(this.vcpus, MAX_THREADS);
      const thread = [...this.threads].find(({ task }) => !task) ?? (isFull ? undefined : this.start());
      const task = thread && this.queue.shift();
      if (!thread || !task) return;
      thread.task = task;
      thread.idleTimer.refresh();
      thread.worker.postMessage(task.call, task.transfers);
    }
  }

  private start(): Thread {
    const worker = new Worker(join(BUNDLE_DIRECTORY, 'thread.js'), { resourceLimits: RESOURCE_LIMITS });
    const stopIfIdle = () => {
      if (thread.task || this.threads.size === 1) return;
      this.threads.delete(thread);
      void worker.terminate();
    };
    const thread: Thread = { worker, idleTimer: setInterval(stopIfIdle, IDLE_TIMEOUT_MS).unref() };
    const finish = ({ value, error }: TaskResult) => {
      if (error) thread.task?.reject(ServingError.fromData(error));
      else thread.task?.resolve(value);
      thread.task = undefined;
      this.dispatch();
    };
    worker.on('message', (result: TaskResult) => finish(reviveBuffers(result)));
    worker.on('error', (error) => {
      this.threads.delete(thread);
      finish({ error: { code: 'INTERNAL', message: `a helper thread failed: ${messageOf(error)}` } });
    });
    worker.on('exit', () => clearInterval(thread.idleTimer));
    this.threads.add(thread);
    return thread;
  }
}
