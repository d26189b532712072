// A fork server is a Python process that has imported what a kind of model needs, and makes workers as copies of itself.
// They start in milliseconds and share those libraries' memory. smserve_worker/fork_server.py is the other side.
import { randomUUID } from 'node:crypto';
import { connect, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { assertDescriptorsFor } from '../base/descriptors';
import { describeExit, killGroup, tether } from '../base/spawn';
import { type Child, type Launch, rankBelowFront, spawnChild } from './child';

const IDLE_TIMEOUT_MS = 60_000;

/** A server that hangs must not hold up the workers, which can also be spawned. */
const ANSWER_LIMIT_MS = 20_000;

/** How long after a worker's socket has closed the server may take to say how the worker ended. */
const EXIT_REPORT_MS = 1000;
const UNKNOWN_EXIT = 'ended, and the process that it was forked from did not say how';

type Report =
  | { readonly kind: 'ready' }
  | { readonly kind: 'started'; readonly pid: number }
  | { readonly kind: 'ended'; readonly pid: number; readonly code: number | null; readonly signal: string | null };

export class ForkServer {
  /** True if the server gave up or hung as it started, so that another one in this environment would fail too. */
  isUnfit = false;
  private isStarting = true;
  private readonly process: Child;
  /** Node cannot pass a socket to Python, so each worker's sockets are connections to this abstract address. */
  private readonly address = `smserve-${randomUUID()}`;
  private readonly exitListeners = new Map<number, (exit: string) => void>();
  private readonly idleTimer = setTimeout(() => this.exitListeners.size === 0 && this.stop(), IDLE_TIMEOUT_MS).unref();
  private onAnswer?: (report?: Report) => void;
  /** Forks go one at a time, so that the server knows which connections belong together. */
  private turn: Promise<unknown>;

  /** `modules` is the adapter's module, and then the libraries that its models usually import. */
  constructor({ command, env }: Launch, modules: readonly string[], sharedMemoryFd: number | undefined) {
    this.process = spawnChild({ command: [...command, this.address, ...modules], env }, sharedMemoryFd);
    const { channel, stdout, stderr, exited } = this.process;
    for (const stream of [channel, stdout, stderr]) stream.on('error', () => {}).resume();
    createInterface({ input: channel })
      .on('error', () => {})
      .on('line', (line) => this.receive(JSON.parse(line)));
    void exited.then((exit) => {
      // A signal from outside says nothing about the environment.
      if (this.isStarting && exit !== describeExit(null, 'SIGKILL')) this.isUnfit = true;
      this.onAnswer?.();
    });
    this.turn = this.answer(() => {
      this.isStarting = false;
    });
  }

  get isAlive(): boolean {
    return this.process.isAlive;
  }

  /** Resolves with undefined if the server has failed. `folders` are those that the model's code imports from. */
  fork(folders: readonly string[]): Promise<Child | undefined> {
    const forking = this.turn.then(() => (this.isAlive ? this.forkNow(folders) : undefined));
    this.turn = forking.catch(() => {});
    return forking;
  }

  stop(): void {
    this.isUnfit ||= this.isStarting;
    this.process.kill();
  }

  private forkNow(folders: readonly string[]): Promise<Child | undefined> {
    assertDescriptorsFor('any');
    this.idleTimer.refresh();
    const sockets = [0, 1, 2].map(() => connect(`\0${this.address}`).on('error', () => {}));
    const abandon = () => this.stop();
    for (const socket of sockets) socket.once('error', abandon).once('connect', () => socket.off('error', abandon));
    this.process.channel.write(`${JSON.stringify(folders)}\n`);
    return this.answer((report) => {
      if (report?.kind === 'started') return this.adopt(report.pid, sockets as [Socket, Socket, Socket]);
      for (const socket of sockets) socket.destroy();
      return undefined;
    });
  }

  /** `read` is called as the answer arrives, since the very next line may say that the new worker has ended. */
  private answer<T>(read: (report?: Report) => T): Promise<T> {
    const timer = setTimeout(() => this.stop(), ANSWER_LIMIT_MS).unref();
    return new Promise((resolve) => {
      this.onAnswer = (report) => {
        clearTimeout(timer);
        this.onAnswer = undefined;
        resolve(read(report));
      };
    });
  }

  private receive(report: Report): void {
    if (report.kind === 'ended') this.exitListeners.get(report.pid)?.(describeExit(report.code, report.signal));
    else this.onAnswer?.(report);
  }

  private adopt(pid: number, [stdout, stderr, channel]: readonly [Socket, Socket, Socket]): Child {
    const untether = tether(pid);
    rankBelowFront(pid);
    let [isAlive, isAwaited] = [true, true];
    const exited = new Promise<string>((resolve) => {
      const end = (exit: string) => {
        if (!isAwaited) return;
        isAwaited = false;
        this.exitListeners.delete(pid);
        isAlive = false;
        untether();
        this.idleTimer.refresh();
        resolve(exit);
      };
      this.exitListeners.set(pid, end);
      // A worker may outlive its server, and then only its socket tells that it has ended.
      channel.once('close', () => isAwaited && setTimeout(end, this.isAlive ? EXIT_REPORT_MS : 0, UNKNOWN_EXIT));
    });
    return {
      pid,
      channel,
      stdout,
      stderr,
      exited,
      get isAlive() {
        return isAlive;
      },
      kill() {
        if (isAlive) killGroup({ pid });
        isAlive = false;
      },
    };
  }
}
