import type { ChildProcess } from 'node:child_process';
import type { Duplex, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ErrorData, messageOf, ServingError } from '../../core/errors';
import type { Place } from '../base/linked-list';
import type { Logger } from '../base/logger';
import { describeExit, spawnTethered } from '../base/spawn';
import { Sweeper } from '../base/sweeper';
import { FrameReader, writeFrame } from './frames';
import { isFatalToCuda, LOST_CUDA } from './gpu-failures';
import { CHANNEL_FD, type Command, type FromWorker, type ModelMessage, type Reply, type ToWorker } from './messages';
import { readLines } from './worker-output';

const REMEMBERED_LINES = 5;
const EXIT_GRACE_MS = 2000;

/** How long a dead worker's output may take to arrive. A process that it started can hold the pipes open for ever. */
const LAST_WORDS_MS = 100;

/** A command that was sent ahead must start within this time, or it goes back to its queue. */
const START_WITHIN_MS = 25;
/** Beyond that, for a worker that began it at the last moment. */
const RECALL_MARGIN_MS = 25;

export type MessageListener = (message: ModelMessage, reply: (reply: Reply) => void) => void;

/** The command had no effect, so it can be given to another worker. */
export class NotRun extends ServingError {
  constructor(reason: string) {
    super('WORKER_DIED', reason);
  }
}

interface Pending {
  readonly id: number;
  readonly command: Command;
  readonly limitMs: number;
  /** For one that was sent ahead. */
  readonly recallAt?: number;
  resolve(reply: Reply): void;
  reject(error: ServingError): void;
}

/** The front's end of one child process, Node or Python. That performs commands one at a time, in order. */
export class WorkerProcess {
  private static readonly sweeper = new Sweeper<WorkerProcess>((each, now) => each.check(now));

  /** Resolves, with the reason, once the process is gone. */
  readonly ended: Promise<string>;
  /** As of its last load or unload. */
  residentBytes = 0;
  /** The copy whose command it was performing when it died. */
  suspectId?: number;
  /** How long a batch of one copy may hold up that of another, in a process that they share. */
  maxBlockingMs = Number.POSITIVE_INFINITY;
  onMessage?: MessageListener;
  private readonly child: ChildProcess;
  private readonly channel: Duplex;
  private pending: Pending[] = [];
  private watch?: Place;
  private readonly lastErrorLines: string[] = [];
  private busySince = 0;
  private lastId = 0;
  private killed?: { readonly reason: string; readonly mayRepeat: boolean };
  private failure?: string;
  hasLostCuda = false;

  constructor(
    command: readonly string[],
    env: NodeJS.ProcessEnv,
    public log: Logger,
  ) {
    this.child = spawnTethered(command, { env, stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
    if (!this.child.stdio)
      throw new ServingError('LOAD_FAILED', 'no more processes can be started; unload other models');
    this.channel = this.child.stdio[CHANNEL_FD] as Duplex;
    this.relay(this.child.stdout as Readable, 'stdout');
    this.relay(this.child.stderr as Readable, 'stderr');
    const frames = new FrameReader<FromWorker>((message) => this.receive(message));
    this.channel.on('data', (chunk: Buffer) => {
      try {
        frames.read(chunk);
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

  /** Whether what it is doing began so lately that more can be sent ahead. */
  isBrisk(now: number): boolean {
    return now - this.busySince < START_WITHIN_MS;
  }

  /** A model cannot be interrupted, so a command that runs past `limitMs` costs the process its life. */
  request(command: Command, limitMs: number, isAhead = false): Promise<Reply> {
    if (this.failure) return Promise.reject(new NotRun(this.failure));
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      if (this.pending.length === 0) this.noteProgress();
      this.watch ??= WorkerProcess.sweeper.add(this);
      const recallAt = isAhead ? performance.now() + START_WITHIN_MS + RECALL_MARGIN_MS : undefined;
      // First, so that a command which cannot be written is not waited for.
      this.send(Object.assign({ id, startBy: isAhead ? Date.now() + START_WITHIN_MS : undefined }, command));
      this.pending.push({ id, command, limitMs, recallAt, resolve, reject });
    });
  }

  /** Starts the time limit anew. */
  noteProgress(): void {
    this.busySince = performance.now();
  }

  /** `reason` completes "its worker ...". With `mayRepeat`, even the command that it is performing counts as not run. */
  kill(reason: string, mayRepeat = false): void {
    this.killed ??= { reason, mayRepeat };
    this.child.kill('SIGKILL');
  }

  async stop(): Promise<void> {
    this.channel.end();
    const timer = setTimeout(() => this.kill('did not stop when asked'), EXIT_GRACE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  /** All that is sent in one turn goes out in one write. */
  private send(message: ToWorker): void {
    const { channel } = this;
    if (!channel.writableCorked) {
      channel.cork();
      process.nextTick(() => channel.uncork());
    }
    writeFrame(channel, message);
  }

  private receive(message: FromWorker): void {
    if (message.kind === 'log') this.log[message.level](message.text);
    else if (this.hasLostCuda || this.endIfCudaIsLost(message)) return;
    else if (message.kind !== 'reply') this.onMessage?.(message, (reply) => this.send(reply));
    else {
      // Replies come in order, but that to a command which was recalled finds nobody waiting.
      const pending = this.pending[0]?.id === message.id ? this.pending.shift() : undefined;
      this.noteProgress();
      if (this.lastErrorLines.length > 0) this.lastErrorLines.length = 0;
      this.residentBytes = message.residentBytes ?? this.residentBytes;
      if (message.isLate) pending?.reject(new NotRun('its worker was busy'));
      else if (message.error) pending?.reject(ServingError.fromData(message.error));
      else pending?.resolve(message);
    }
  }

  /** It then fails as if it had crashed: the batch at fault gets the reason, and those behind it go to another worker. */
  private endIfCudaIsLost(message: FromWorker): boolean {
    const command = message.kind === 'reply' ? this.pending[0]?.command : undefined;
    const batch = command?.kind === 'execute' ? command.parts : undefined;
    if (!batch && message.kind !== 'delivery') return false;
    const { cudaError, cudaWorks, error, parts } = message as Partial<Reply>;
    if (cudaWorks) return false;
    const inputs = () => batch?.flatMap(({ tensors }) => tensors.map(({ bytes }) => bytes)) ?? [];
    const tellsOfIt = (failure?: ErrorData) => failure && (cudaError || isFatalToCuda(failure.message, inputs));
    const said = tellsOfIt(error) ? error : parts?.find((part) => tellsOfIt(part.error))?.error;
    if (!cudaError && !said) return false;
    this.hasLostCuda = true;
    this.kill(`${LOST_CUDA}: ${[cudaError, said?.message].filter(Boolean).join(', after ')}`);
    return true;
  }

  private check(now: number): void {
    const [current, ...waiting] = this.pending;
    if (!current) {
      this.watch?.leave();
      this.watch = undefined;
      return;
    }
    const [{ command, limitMs }, busyMs] = [current, now - this.busySince];
    const isInTheWay = command.kind === 'execute' && waiting.some((other) => other.command.copy !== command.copy);
    if (busyMs > limitMs) this.kill(`was stopped after running for ${limitMs / 1000} s`);
    else if (isInTheWay && busyMs > this.maxBlockingMs) this.kill('held up the other models in its process', true);
    const recalled = waiting.filter(({ recallAt = now }) => now > recallAt);
    this.pending = this.pending.filter((each) => !recalled.includes(each));
    for (const { reject } of recalled) reject(new NotRun('its worker was busy'));
  }

  private relay(output: Readable, stream: 'stdout' | 'stderr'): void {
    readLines(output, (line) => {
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
    for (const stream of this.child.stdio) stream?.destroy();

    const lastWords = this.lastErrorLines.length > 0 ? `; its last output was:\n${this.lastErrorLines.join('\n')}` : '';
    const failure = `its worker ${this.killed?.reason ?? exit}${lastWords}`;
    const [current, ...waiting] = this.pending;
    [this.failure, this.suspectId] = [failure, current?.command.copy];
    this.pending = [];
    current?.reject(this.killed?.mayRepeat ? new NotRun(failure) : new ServingError('WORKER_DIED', failure));
    for (const { reject } of waiting) reject(new NotRun(failure));
    return failure;
  }
}
