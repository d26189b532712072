import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ErrorData, messageOf, ServingError } from '../../core/base/errors';
import type { ListEntry } from '../base/linked-list';
import type { Logger } from '../base/logger';
import { familyBytes, privateBytes } from '../base/memory';
import { Sweeper } from '../base/sweeper';
import type { SharedMemory } from '../tensors/shared-memory';
import type { Child } from './child';
import { FrameReader, writeFrame } from './frames';
import { isFatalToCuda, LOST_CUDA } from './gpu-failures';
import { Growth } from './growth';
import type { Command, FromWorker, ModelMessage, Reply, ToWorker } from './messages';
import type { BatchMemory } from './shared-transfer';
import { WorkerOutput } from './worker-output';

const EXIT_GRACE_MS = 2000;

/** How long to wait for a dead process's last output. A child of its own could keep the pipes open forever. */
const OUTPUT_DRAIN_MS = 500;

/** A prefetched batch must start within this time, or the worker skips it and it is requeued. */
const START_WITHIN_MS = 25;
/** The front process waits this much longer before it requeues, in case the batch started at the last moment. */
const RECALL_MARGIN_MS = 25;

export type MessageListener = (message: ModelMessage, reply: (reply: Reply) => void) => void;

/** The command did not run or had no lasting effect, so it is safe to send it to another worker. */
export class NotRunError extends ServingError {
  constructor(reason: string) {
    super('WORKER_DIED', reason);
  }
}

/** What all worker processes of a server have in common. */
export interface ProcessServices {
  /** The limit on the tensors that a worker may send for one request. */
  readonly maxResponseBytes: number;
  readonly sharedMemory?: SharedMemory;
  onLinesDropped(lines: number): void;
}

interface Pending {
  readonly id: number;
  readonly command: Command;
  readonly limitMs: number;
  /** For a prefetched batch, the time after which it is requeued if it is still waiting. */
  readonly recallAt?: number;
  resolve(reply: Reply): void;
  reject(error: ServingError): void;
}

/** The handle of one Node or Python process, which runs commands one at a time and in order. */
export class WorkerProcess {
  private static readonly sweeper = new Sweeper<WorkerProcess>((each, now) => each.check(now));

  /** Resolves, with the reason, once the process is gone. */
  readonly ended: Promise<string>;
  /** The resident memory that the process reported after its last load or unload. */
  residentBytes = 0;
  /** The id of the worker whose command was running when the process died. */
  suspectId?: number;
  /** In a shared process, the maximum time that one worker's batch may block another worker's command. */
  maxBlockingMs = Number.POSITIVE_INFINITY;
  onMessage?: MessageListener;
  /** Only a model's own code starts processes, and only that sends messages. */
  readonly growth = new Growth(() => (this.onMessage ? familyBytes(this) : privateBytes(this)));
  private readonly output: WorkerOutput;
  private readonly channel: Duplex;
  private pending: Pending[] = [];
  /** A batch's shared memory is held until the process is past the batch or dead, even if the batch has been requeued. */
  private readonly held: { readonly id: number; readonly memory: BatchMemory }[] = [];
  private sweeperEntry?: ListEntry;
  /** When the running command began, and when its time limit was last restarted. */
  private startedAt = 0;
  private busySince = 0;
  private batchMs = 0;
  private lastId = 0;
  private killed?: { readonly reason: string; readonly isRetryable: boolean };
  private failure?: string;
  private retireReason?: string;
  private hasLostCuda = false;

  constructor(
    private readonly child: Child,
    public log: Logger,
    { maxResponseBytes, onLinesDropped }: ProcessServices,
  ) {
    this.channel = child.channel;
    this.output = new WorkerOutput({
      log: () => this.log,
      onMetric: (update) => this.onMessage?.(update, () => {}),
      onDropped: onLinesDropped,
    });
    const frames = new FrameReader<FromWorker>((message) => this.receive(message), {
      maxBytes: maxResponseBytes,
      requestsPerPart: ({ kind }) => {
        const command = this.pending[0]?.command;
        return (kind === 'reply' && command?.kind === 'execute' && command.merged) || 1;
      },
    });
    this.channel.on('data', (chunk: Buffer) => {
      try {
        frames.read(chunk);
      } catch (error) {
        this.kill(`sent a damaged message (${messageOf(error)})`);
      }
    });
    // The error is ignored, because a broken socket means that the process died, and its exit gives the reason.
    this.channel.on('error', () => {});
    this.ended = this.watchExit();
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  get isAlive(): boolean {
    return this.child.isAlive;
  }

  /** False once the process has ended, or is only finishing its commands before it is replaced. */
  get takesWork(): boolean {
    return this.isAlive && this.retireReason === undefined;
  }

  /** The size of the messages that the process has yet to read. */
  get unreadBytes(): number {
    return this.channel.writableLength;
  }

  /** The time that the process has spent in the batches of all its workers, including the one that is running. */
  get busyMs(): number {
    return this.batchMs + (this.pending.length > 0 ? performance.now() - this.startedAt : 0);
  }

  /** True if the current command started recently enough that a prefetched batch is likely to start in time. */
  canPrefetch(now: number): boolean {
    return now - this.startedAt < START_WITHIN_MS;
  }

  /**
   * Sends a command and resolves with its reply. A model cannot be interrupted, so past `limitMs` the process is
   * killed.
   */
  request(command: Command, limitMs: number, isPrefetch = false, memory?: BatchMemory): Promise<Reply> {
    if (this.failure) return Promise.reject(new NotRunError(this.failure));
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      if (this.pending.length === 0) this.startClock();
      this.sweeperEntry ??= WorkerProcess.sweeper.add(this);
      const recallAt = isPrefetch ? performance.now() + START_WITHIN_MS + RECALL_MARGIN_MS : undefined;
      // The command is sent before it is recorded, so that one which fails to serialise is not left pending.
      this.send(Object.assign({ id, startBy: isPrefetch ? Date.now() + START_WITHIN_MS : undefined }, command));
      this.pending.push({ id, command, limitMs, recallAt, resolve, reject });
      memory?.lease.join();
      if (memory) this.held.push({ id, memory });
    });
  }

  /** Returns the shared memory of the command with this id, until the process is past it. */
  memoryOf(id: number | undefined): BatchMemory | undefined {
    return this.held.find((each) => each.id === id)?.memory;
  }

  /** Restarts the timeout of the command that is running. */
  resetTimeLimit(): void {
    this.busySince = performance.now();
  }

  /**
   * Kills the process. `reason` completes "its worker ...". With `isRetryable`, the running command counts as not run.
   */
  kill(reason: string, isRetryable = false): void {
    this.killed ??= { reason, isRetryable };
    this.child.kill();
  }

  /** Kills the process as soon as it has finished the commands that it has been sent. */
  retire(reason: string): void {
    this.retireReason = reason;
    if (this.pending.length === 0) this.kill(reason, true);
  }

  async stop(): Promise<void> {
    this.channel.end();
    const timer = setTimeout(() => this.kill('did not stop when asked'), EXIT_GRACE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  private startClock(): void {
    this.resetTimeLimit();
    this.startedAt = this.busySince;
  }

  private releaseUpTo(id: number): void {
    while (this.held[0] && this.held[0].id <= id) this.held.shift()?.memory.lease.release();
  }

  /** Sends a message. All messages of one event loop tick share a single write. */
  private send(message: ToWorker): void {
    const { channel } = this;
    if (!channel.writableCorked) {
      channel.cork();
      process.nextTick(() => channel.uncork());
    }
    writeFrame(channel, message);
  }

  private receive(message: FromWorker): void {
    if (message.kind === 'log') this.output.record(message);
    else if (this.hasLostCuda || this.endIfCudaIsLost(message)) return;
    else if (message.kind !== 'reply') this.onMessage?.(message, (reply) => this.send(reply));
    else {
      // Replies come in order, but the reply to a batch that has been requeued matches no pending command.
      const pending = this.pending[0]?.id === message.id ? this.pending.shift() : undefined;
      this.releaseUpTo(message.id);
      this.batchMs += (message.microseconds ?? 0) / 1000;
      this.startClock();
      if (this.output.lastErrors.length > 0) this.output.lastErrors = [];
      this.residentBytes = message.residentBytes ?? this.residentBytes;
      if (message.isLate) pending?.reject(new NotRunError('its worker was busy'));
      else if (message.error) pending?.reject(ServingError.fromData(message.error));
      else pending?.resolve(message);
      if (this.retireReason) this.retire(this.retireReason);
    }
  }

  /**
   * Kills the process if a message shows a fatal CUDA error. As after a crash, the batch at fault fails and those
   * behind it are requeued.
   */
  private endIfCudaIsLost(message: FromWorker): boolean {
    const command = message.kind === 'reply' ? this.pending[0]?.command : undefined;
    const batch = command?.kind === 'execute' ? command.parts : undefined;
    if (!batch && message.kind !== 'delivery') return false;
    const { cudaError, cudaWorks, error, parts } = message as Partial<Reply>;
    if (cudaWorks) return false;
    const inputs = () => batch?.flatMap(({ tensors }) => tensors.map(({ bytes }) => bytes)) ?? [];
    const showsCudaLoss = (failure?: ErrorData) => failure && (cudaError || isFatalToCuda(failure.message, inputs));
    const reported = showsCudaLoss(error) ? error : parts?.find((part) => showsCudaLoss(part.error))?.error;
    if (!cudaError && !reported) return false;
    this.hasLostCuda = true;
    this.kill(`${LOST_CUDA}: ${[cudaError, reported?.message].filter(Boolean).join(', after ')}`);
    return true;
  }

  private check(now: number): void {
    const [current, ...waiting] = this.pending;
    if (!current) {
      this.sweeperEntry?.remove();
      this.sweeperEntry = undefined;
      return;
    }
    const [{ command, limitMs }, busyMs] = [current, now - this.busySince];
    const isBlockingOthers =
      command.kind === 'execute' && waiting.some((other) => other.command.workerId !== command.workerId);
    if (busyMs > limitMs) this.kill(`was stopped after running for ${limitMs / 1000} s`);
    else if (isBlockingOthers && busyMs > this.maxBlockingMs)
      this.kill('held up the other models in its process', true);
    const recalled = waiting.filter(({ recallAt = now }) => now > recallAt);
    this.pending = this.pending.filter((each) => !recalled.includes(each));
    for (const { reject } of recalled) reject(new NotRunError('its worker was busy'));
  }

  private async watchExit(): Promise<string> {
    const { channel, stdout, stderr, exited } = this.child;
    const closed = Promise.all([
      new Promise((resolve) => channel.once('close', resolve)),
      this.output.relay(stdout, 'stdout'),
      this.output.relay(stderr, 'stderr'),
    ]);
    const exit = await exited;
    await Promise.race([closed, sleep(OUTPUT_DRAIN_MS)]);
    for (const stream of [channel, stdout, stderr]) stream.destroy();

    this.output.reportDrops();
    const { lastErrors } = this.output;
    const lastOutput = lastErrors.length > 0 ? `; its last output was:\n${lastErrors.join('\n')}` : '';
    const failure = `its worker ${this.killed?.reason ?? exit}${lastOutput}`;
    const [current, ...waiting] = this.pending;
    [this.failure, this.suspectId] = [failure, current?.command.workerId];
    this.pending = [];
    this.releaseUpTo(this.lastId);
    current?.reject(this.killed?.isRetryable ? new NotRunError(failure) : new ServingError('WORKER_DIED', failure));
    for (const { reject } of waiting) reject(new NotRunError(failure));
    return failure;
  }
}
