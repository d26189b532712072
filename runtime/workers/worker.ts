import { messageOf, ServingError } from '../../core/base/errors';
import { configFrom } from '../../core/config/parse';
import { paddingMaskOf } from '../../core/config/pipeline';
import { completeConfig } from '../../core/config/signature';
import type { ModelConfig } from '../../core/config/types';
import { formatOf } from '../../core/formats/registry';
import type { Grouping, ModelSpec } from '../backends/backend';
import { executeMerged } from '../backends/merged-batch';
import type { Logger } from '../base/logger';
import type { ModelRequest } from '../tensors/inference';
import type { Lease } from '../tensors/lease';
import type { ProcessOptions } from './launch';
import type { Call, KeyedRequest, Outcome } from './messages';
import { executePadded, PADDING_ALLOWED } from './padded-batch';
import { SharedTransfer } from './shared-transfer';
import type { MessageListener, WorkerProcess } from './worker-process';
import type { Death, WorkerProcesses } from './worker-processes';

const UNLOAD_LIMIT_MS = 10_000;

/**
 * For tensors below this size, merging a batch in the front process costs less than sending its requests separately.
 */
const MAX_MERGED_TENSOR_BYTES = 8192;

export interface BatchOptions {
  readonly limitMs: number;
  /** True if the batch is sent while an earlier one is still running. */
  readonly isPrefetch: boolean;
  /** Holds the batch's inputs and outputs in shared memory. */
  readonly lease: Lease;
}

export interface LoadReport {
  /** The complete config, including what the backend derived from the model file. */
  readonly config: ModelConfig;
  readonly openedGpu: boolean;
  readonly checksReadiness: boolean;
  readonly grouping?: Grouping;
  /** The memory that the load took, which is the estimate for another worker of the same model. */
  readonly costBytes: number;
}

/**
 * One loaded copy of a model, which Triton calls an instance. It runs one batch at a time, in a worker process that it
 * may share with the workers of other small models.
 */
export class Worker {
  private static lastId = 0;

  /** Commands carry this id, so that a shared process knows which of its workers each is for. */
  readonly id = ++Worker.lastId;
  private readonly process: WorkerProcess;
  private readonly transfer: SharedTransfer;
  private readonly deathListeners: ((death: Death) => void)[] = [];
  /** True for an engine in Python, which relies on the front process to merge a batch and to split its outputs. */
  private readonly takesOneRequest: boolean;
  private readonly isEngine: boolean;
  private isLoaded = false;
  /** An exponential moving average of the time that a batch takes. */
  meanBatchMs = Number.POSITIVE_INFINITY;
  /** The same for a batch's time divided among its requests. */
  meanRequestMs = Number.POSITIVE_INFINITY;
  lastBatchSize = 0;
  /** This is raised once the model has been seen to ignore padding. */
  paddingAllowed = PADDING_ALLOWED.none;
  /** The total time that the worker has spent running batches. */
  totalBatchMs = 0;

  constructor(
    private readonly processes: WorkerProcesses,
    readonly spec: ModelSpec,
    options: ProcessOptions,
    listener: MessageListener,
    private readonly log: Logger,
  ) {
    this.process = processes.assign(this, options, log);
    this.transfer = new SharedTransfer(processes.services.sharedMemory, processes.services.maxResponseBytes);
    const { isEngine, adapter, takes } = formatOf(spec);
    this.isEngine = isEngine && takes === 'tensors';
    this.takesOneRequest = this.isEngine && adapter.runsIn === 'python';
    // Only user code sends messages of its own, and it never shares a process, so one listener is enough.
    if (!options.mayShare) this.process.onMessage = listener;
  }

  get pid(): number | undefined {
    return this.process.pid;
  }

  get isAlive(): boolean {
    return this.process.isAlive;
  }

  get takesWork(): boolean {
    return this.process.takesWork;
  }

  get busyMs(): number {
    return this.process.busyMs;
  }

  get unreadBytes(): number {
    return this.process.unreadBytes;
  }

  /** Calls back if its process ends while the worker is in use. */
  onDeath(listener: (death: Death) => void): void {
    this.deathListeners.push(listener);
  }

  reportDeath(death: Death): void {
    for (const listener of this.deathListeners) listener(death);
  }

  async load(limitMs: number): Promise<LoadReport> {
    const { process, id: workerId } = this;
    const before = process.residentBytes;
    const reply = await process.growth.excluding(() =>
      process.request({ kind: 'load', workerId, spec: this.spec }, limitMs),
    );
    this.isLoaded = true;
    const { signature, openedGpu = false, checksReadiness = false } = reply;
    const given = reply.config ? configFrom(reply.config) : this.spec.config;
    const config = signature ? completeConfig(given, signature) : given;
    const costBytes = Math.max(process.residentBytes - before, 1);
    return { config, openedGpu, checksReadiness, grouping: reply.grouping ?? undefined, costBytes };
  }

  /**
   * Cancels a load by killing the process. In a shared process the load is left to finish, to spare the other models.
   */
  abandon(): void {
    if (!this.processes.isShared(this.process)) this.process.kill('was stopped as it loaded');
  }

  execute(parts: readonly KeyedRequest[], options: BatchOptions): Promise<readonly Outcome[]> {
    const { config } = this.spec;
    return parts.length > 1 && paddingMaskOf(config)
      ? executePadded(parts, config, this.paddingAllowed, (group) => this.executeBatch(group, options))
      : this.executeBatch(parts, options);
  }

  private executeBatch(given: readonly KeyedRequest[], options: BatchOptions): Promise<readonly Outcome[]> {
    const parts = this.transfer.shareInputs(given, options.lease);
    if (!(this.takesOneRequest || (this.isEngine && parts.length > 1 && parts.every(isCheapToMerge))))
      return this.executeParts(parts, options);
    return executeMerged(parts, async (tensors, outputs) => {
      const merged = [{ key: 0, tensors, outputs, parameters: {} }];
      const [outcome] = await this.executeParts(merged, options, parts.length);
      if (outcome?.error) throw ServingError.fromData(outcome.error);
      return [...(outcome?.tensors ?? [])];
    });
  }

  private async executeParts(
    parts: readonly KeyedRequest[],
    { limitMs, isPrefetch, lease }: BatchOptions,
    merged?: number,
  ): Promise<readonly Outcome[]> {
    const { process, transfer, id: workerId } = this;
    const requests = merged ?? parts.length;
    const block = transfer.roomFor(requests, lease);
    const room = block && ([block.offset, block.length] as const);
    const command = { kind: 'execute', workerId, parts, merged, room } as const;
    const reply = await process.request(command, limitMs, isPrefetch, { lease, room: block });
    const ms = (reply.microseconds ?? 0) / 1000;
    this.totalBatchMs += ms;
    this.lastBatchSize = requests;
    this.meanBatchMs = averaged(this.meanBatchMs, ms);
    this.meanRequestMs = averaged(this.meanRequestMs, ms / requests);
    return transfer.receive(reply.parts ?? [], requests, block);
  }

  /** Returns the request that the model makes of another in a call. */
  requestOf({ batch, parts: [request] }: Call): ModelRequest {
    if (request.error) throw ServingError.fromData(request.error).within('the calling model');
    const memory = this.process.memoryOf(batch);
    return memory ? this.transfer.receiveCall(request, memory) : request;
  }

  canPrefetch(now: number): boolean {
    return this.process.canPrefetch(now);
  }

  /** Restarts the timeout of the running batch, for a model that is streaming responses. */
  resetTimeLimit(): void {
    this.process.resetTimeLimit();
  }

  /** Runs the model's own readiness check. */
  async isReady(limitMs: number): Promise<boolean> {
    const { process, id: workerId } = this;
    return process.request({ kind: 'ready', workerId }, limitMs).then(
      (reply) => reply.value === true,
      () => false,
    );
  }

  async stop(): Promise<void> {
    const { process, id: workerId } = this;
    this.deathListeners.length = 0;
    if (process.isAlive && this.isLoaded) {
      await process.growth
        .excluding(() => process.request({ kind: 'unload', workerId }, UNLOAD_LIMIT_MS))
        .catch((error) => this.log.warn(`unloading failed: ${messageOf(error)}`));
    }
    await this.processes.release(this, process);
  }
}

function isCheapToMerge({ tensors }: KeyedRequest): boolean {
  return tensors.every((tensor) => tensor.shared || tensor.bytes.length < MAX_MERGED_TENSOR_BYTES);
}

function averaged(mean: number, sample: number): number {
  return Number.isFinite(mean) ? mean + (sample - mean) / 8 : sample;
}
