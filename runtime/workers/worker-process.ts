import type { ChildProcess } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Duplex, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, ServingError } from '../../core/errors';
import type { Logger } from '../logger';
import { frameReader, writeFrame } from './frames';
import { CHANNEL_FD, type Command, type FromWorker, type ModelMessage, type Reply, type ToWorker } from './messages';
import { describeExit, spawnTethered } from './spawn';

const REMEMBERED_LINES = 5;
const EXIT_GRACE_MS = 2000;

/** How long a dead worker's output may take to arrive. A process that it started can hold the pipes open for ever. */
const LAST_WORDS_MS = 100;

export type MessageListener = (message: ModelMessage, reply: (reply: Reply) => void) => void;

interface Pending {
  resolve(reply: Reply): void;
  reject(error: ServingError): void;
}

/** The front's end of one child process, Node or Python. */
export class WorkerProcess {
  /** Resolves, with the reason, once the process is gone. */
  readonly ended: Promise<string>;
  /** As of its last load or unload. */
  residentBytes = 0;
  onMessage?: MessageListener;
  private readonly child: ChildProcess;
  private readonly channel: Duplex;
  private readonly pending = new Map<number, Pending>();
  private readonly lastErrorLines: string[] = [];
  private lastId = 0;
  private killReason?: string;
  private failure?: ServingError;

  constructor(
    command: readonly string[],
    env: NodeJS.ProcessEnv,
    private readonly log: Logger,
  ) {
    this.child = spawnTethered(command, { env, stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
    this.channel = this.child.stdio[CHANNEL_FD] as Duplex;
    this.relay(this.child.stdout as Readable, 'stdout');
    this.relay(this.child.stderr as Readable, 'stderr');
    const read = frameReader<FromWorker>((message) => this.receive(message));
    this.channel.on('data', (chunk: Buffer) => {
      try {
        read(chunk);
      } catch (error) {
        this.kill(`sent a damaged message (${messageOf(error)})`);
      }
    });
    // A broken socket means a dead worker, and its exit says why.
    this.channel.on('error', () => {});
    this.ended = this.watchExit();
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  get isAlive(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null && !this.child.killed;
  }

  private send(message: ToWorker): void {
    writeFrame(this.channel, message);
  }

  request(command: Command): Promise<Reply> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      this.pending.set(id, { resolve, reject });
      this.send({ ...command, id });
    });
  }

  /** `reason` completes "its worker ...". */
  kill(reason: string): void {
    this.killReason ??= reason;
    this.child.kill('SIGKILL');
  }

  async stop(): Promise<void> {
    this.channel.end();
    const timer = setTimeout(() => this.kill('did not stop when asked'), EXIT_GRACE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  private receive(message: FromWorker): void {
    if (message.kind === 'log') this.log[message.level](message.text);
    else if (message.kind !== 'reply') this.onMessage?.(message, (reply) => this.send(reply));
    else {
      const pending = this.pending.get(message.id);
      this.pending.delete(message.id);
      this.lastErrorLines.length = 0;
      this.residentBytes = message.residentBytes ?? this.residentBytes;
      if (message.error) pending?.reject(ServingError.fromData(message.error));
      else pending?.resolve(message);
    }
  }

  private relay(output: Readable, stream: 'stdout' | 'stderr'): void {
    createInterface({ input: output }).on('line', (line) => {
      if (!line.trim()) return;
      this.log.info({ stream }, line);
      if (stream === 'stderr' && this.lastErrorLines.push(line.slice(0, 200)) > REMEMBERED_LINES)
        this.lastErrorLines.shift();
    });
  }

  private async watchExit(): Promise<string> {
    const closed = new Promise((resolve) => this.child.once('close', resolve));
    const exit = await new Promise<string>((resolve) => {
      this.child.once('exit', (code, signal) => resolve(describeExit(code, signal)));
      this.child.on('error', (error) => resolve(`could not start (${error.message})`));
    });
    await Promise.race([closed, sleep(LAST_WORDS_MS)]);
    this.channel.destroy();

    const lastWords = this.lastErrorLines.length > 0 ? `; its last output was:\n${this.lastErrorLines.join('\n')}` : '';
    this.failure = new ServingError('WORKER_DIED', `its worker ${this.killReason ?? exit}${lastWords}`);
    for (const pending of this.pending.values()) pending.reject(this.failure);
    this.pending.clear();
    return this.failure.message;
  }
}
