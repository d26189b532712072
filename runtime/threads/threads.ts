import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { messageOf, ServingError } from '../../core/errors';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import { reviveBuffers, type TaskCall, type TaskResult, transferablesOf } from './messages';
import type { Tasks } from './tasks';

/** The front cannot feed more than these. */
const MOST_THREADS = 16;
const RETIRE_AFTER_MS = 60_000;

interface Task {
  readonly call: TaskCall;
  readonly transfers: readonly ArrayBuffer[];
  resolve(value: unknown): void;
  reject(error: ServingError): void;
}

interface Thread {
  readonly worker: Worker;
  readonly retirement: NodeJS.Timeout;
  task?: Task;
}

/** Helper threads, which are started as the work demands, up to one for each vCPU. */
export class Threads {
  private readonly threads = new Set<Thread>();
  private readonly waiting: Task[] = [];

  constructor(private readonly vcpus: number) {}

  /** If the first argument is a large buffer, it is handed over, and is then empty here. */
  run<Name extends keyof Tasks>(name: Name, ...args: Parameters<Tasks[Name]>): Promise<ReturnType<Tasks[Name]>> {
    return new Promise((resolve, reject) => {
      this.waiting.push({
        call: { name, args },
        transfers: args[0] instanceof Uint8Array ? transferablesOf([args[0]]) : [],
        resolve: resolve as Task['resolve'],
        reject,
      });
      this.dispatch();
    });
  }

  private dispatch(): void {
    while (this.waiting.length > 0) {
      const isFull = this.threads.size >= Math.min(this.vcpus, MOST_THREADS);
      const thread = [...this.threads].find(({ task }) => !task) ?? (isFull ? undefined : this.start());
      const task = thread && this.waiting.shift();
      if (!thread || !task) return;
      thread.task = task;
      thread.retirement.refresh();
      thread.worker.postMessage(task.call, task.transfers);
    }
  }

  private start(): Thread {
    const worker = new Worker(join(BUNDLE_DIRECTORY, 'thread.js'), { resourceLimits: { maxYoungGenerationSizeMb: 6 } });
    const retire = () => {
      if (thread.task || this.threads.size === 1) return;
      this.threads.delete(thread);
      void worker.terminate();
    };
    const thread: Thread = { worker, retirement: setInterval(retire, RETIRE_AFTER_MS).unref() };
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
    worker.on('exit', () => clearInterval(thread.retirement));
    this.threads.add(thread);
    return thread;
  }
}
