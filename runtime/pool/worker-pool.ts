import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, ServingError } from '../../core/base/errors';
import type { Device } from '../../core/serving/placement';
import type { Logger } from '../base/logger';
import type { Job } from '../model/job';
import { FatalInputs } from './fatal-inputs';
import type { Resources } from './resources';
import type { Runner } from './runner';

const RESTART_DELAY_MS = { first: 50, max: 10_000 };
const FAILED_STARTS_FOR_OUTAGE = 3;
/**
 * A slot is down after this many of its workers in a row have died without having been sent a batch. A death that a
 * request may have caused does not count, or any caller could take the model out of service.
 */
const DEATHS_FOR_OUTAGE = 5;
/** A slot that is down counts as healthy again once its new worker has lived this long, even if it has had no batch. */
const PROBATION_MS = 10_000;
/**
 * Prefetching sends a busy worker its next batches early, so that it never idles while the front process handles a
 * reply. A worker gets about `ms` of such work, and none if its batches take longer than `maxBatchMs`.
 */
const PREFETCH = { ms: 2, maxBatches: 16, maxBatchMs: 10 };
const IDLE_TIMEOUT_MS = 60_000;
const GROWTH_PAUSE_AFTER_FAILURE_MS = 30_000;

/** Starts and loads a worker for a slot. Aborting `signal` cancels the start. */
export type StartWorker = (device: Device, slot: number, signal: AbortSignal) => Promise<Runner>;

/** The maximum size of a pool. */
export interface ScalingLimits {
  readonly maxWorkers: number;
  /** A separate maximum for workers that are mostly blocked on calls to other models, and so use little CPU. */
  readonly maxBlockedWorkers: number;
  /** Workers that spend less of their time in batches are waiting for the front process, so another would not help. */
  readonly minBusyShare: number;
}

/** A position in a pool. It keeps its device and crash count when its worker dies and is replaced. */
export interface Slot {
  readonly index: number;
  readonly device: Device;
  /** True if the worker counts against the CPU budget that all models share. */
  readonly isExtra: boolean;
  /** True if the slot was added under load, and so is removed again when it is idle. */
  mayRetire: boolean;
  runner?: Runner;
  /** The number of batches that have been sent to the worker and have not finished, including prefetched ones. */
  pendingBatches: number;
  filledAt: number;
  lastUsed: number;
  /** The number of times that the slot's worker has died since it was last sent a batch. */
  deaths: number;
  /** The number of times in a row that its worker could not be replaced. */
  failedStarts: number;
}

export function isFree(slot: Slot): slot is Slot & { runner: Runner } {
  return slot.pendingBatches === 0 && slot.runner?.worker.takesWork === true;
}

/** Manages the workers of one model version: it finds idle ones, replaces dead ones, and scales with the load. */
export class WorkerPool {
  /** Called when a worker becomes free, and when an outage begins. */
  onChange: () => void = () => {};
  onBatch: () => void = () => {};
  onDeath: () => void = () => {};
  /** Called with each job that was sent to a worker and must be run again. */
  onRequeue = (job: Job): void => job.end(new ServingError('WORKER_DIED', this.lastFailure));
  readonly slots: Slot[] = [];
  readonly fatalInputs = new FatalInputs();
  private readonly stopping = new AbortController();
  private readonly background = new Set<Promise<unknown>>();
  private idleTimer?: NodeJS.Timeout;
  private nextIndex = 0;
  private lastFailure = '';
  private growAgainAt = 0;

  constructor(
    private readonly startWorker: StartWorker,
    private readonly resources: Resources,
    private readonly log: Logger,
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  get runners(): Runner[] {
    return this.slots.flatMap((slot) => slot.runner ?? []);
  }

  /** The time that a worker has spent in batches, as a mean over the workers. It includes the running batches. */
  get busyMs(): number {
    const { runners } = this;
    return runners.reduce((sum, { worker }) => sum + worker.busyMs, 0) / Math.max(runners.length, 1);
  }

  private get isBlockedOnCalls(): boolean {
    return this.slots[0]?.runner?.isBlockedOnCalls === true;
  }

  get outage(): string | undefined {
    if (!this.lastFailure) return undefined;
    const isDown = ({ runner, deaths, failedStarts, filledAt }: Slot) =>
      runner
        ? deaths >= DEATHS_FOR_OUTAGE && performance.now() - filledAt < PROBATION_MS
        : deaths >= DEATHS_FOR_OUTAGE || failedStarts >= FAILED_STARTS_FOR_OUTAGE;
    return this.slots.every(isDown) ? this.lastFailure : undefined;
  }

  /** Adds a worker that stays until the model is unloaded. */
  async add(device: Device): Promise<Runner> {
    const slot = this.newSlot(device, false);
    return this.fill(slot, await this.startWorker(device, slot.index, this.stopping.signal));
  }

  /** Adds a worker on the first one's device, if memory and the CPU budget allow. A failure is logged, not thrown. */
  async addExtra({ mayRetire, takesVcpu }: { mayRetire: boolean; takesVcpu: boolean }): Promise<void> {
    const [first] = this.slots;
    if (!first?.runner) return;
    const slot = { ...this.newSlot(first.device, takesVcpu), mayRetire };
    const starting = this.resources.startExtraWorker(first.runner.report.costBytes, takesVcpu, () =>
      this.startWorker(slot.device, slot.index, this.stopping.signal),
    );
    if (!starting) return;
    try {
      this.fill(slot, await starting);
    } catch (error) {
      this.growAgainAt = performance.now() + GROWTH_PAUSE_AFTER_FAILURE_MS;
      if (!this.stopping.signal.aborted) this.log.warn(`could not add a worker: ${messageOf(error)}`);
    }
  }

  mayGrow({ maxWorkers, maxBlockedWorkers }: ScalingLimits): boolean {
    return this.slots.length < maxWorkers || (this.slots.length < maxBlockedWorkers && this.isBlockedOnCalls);
  }

  /** Adds one worker in the background, unless one is already starting or the pool is at its maximum. */
  grow(limits: ScalingLimits): void {
    const count = this.slots.length;
    const isPaused = this.stopping.signal.aborted || performance.now() < this.growAgainAt;
    if (!this.mayGrow(limits) || this.background.size > 0 || isPaused) return;
    this.idleTimer ??= setInterval(() => this.retireIdle(), IDLE_TIMEOUT_MS / 4).unref();
    this.inBackground(async () => {
      await this.addExtra({ mayRetire: true, takesVcpu: count >= limits.maxBlockedWorkers || !this.isBlockedOnCalls });
      if (this.slots.length > count) this.log.info({ workers: this.slots.length }, 'added a worker under load');
    });
  }

  /** Returns the idle slot with the fewest open streams. Ties go to the earliest, so that later slots can retire. */
  findIdle(): Slot | undefined {
    let best: Slot | undefined;
    for (const slot of this.slots) {
      if (isFree(slot) && (!best?.runner || slot.runner.activeJobs < best.runner.activeJobs)) best = slot;
    }
    return best;
  }

  /** Returns the least loaded of the busy slots that are about to finish, and so can be sent another batch early. */
  findForPrefetch(now: number): Slot | undefined {
    let best: Slot | undefined;
    for (const slot of this.slots) {
      const worker = slot.runner?.worker;
      if (
        !worker?.takesWork ||
        worker.meanBatchMs > PREFETCH.maxBatchMs ||
        (best && slot.pendingBatches >= best.pendingBatches)
      )
        continue;
      const maxBatches = Math.min(Math.max(PREFETCH.ms / worker.meanBatchMs, 2), PREFETCH.maxBatches);
      if (slot.pendingBatches < maxBatches && worker.canPrefetch(now)) best = slot;
    }
    return best;
  }

  run(slot: Slot, jobs: readonly Job[]): void {
    const { runner } = slot;
    if (!runner) return;
    slot.deaths = 0;
    void runner.run(jobs, slot.pendingBatches++ > 0).then((requeued) => {
      slot.pendingBatches--;
      if (requeued.length === 0) this.onBatch();
      slot.lastUsed = performance.now();
      for (const job of requeued) if (!job.hasEnded) this.onRequeue(job);
      this.onChange();
    });
  }

  /** Cancels the worker starts that are in progress, and prevents new ones. */
  abandon(): void {
    this.stopping.abort();
  }

  async stop(): Promise<void> {
    this.abandon();
    clearInterval(this.idleTimer);
    await Promise.all(this.background);
    await Promise.all([...this.slots].map((slot) => this.remove(slot)));
  }

  private newSlot(device: Device, isExtra: boolean): Slot {
    return {
      index: this.nextIndex++,
      device,
      isExtra,
      mayRetire: false,
      pendingBatches: 0,
      filledAt: 0,
      lastUsed: performance.now(),
      deaths: 0,
      failedStarts: 0,
    };
  }

  private fill(slot: Slot, runner: Runner): Runner {
    const { worker } = runner;
    slot.runner = runner;
    slot.filledAt = performance.now();
    slot.failedStarts = 0;
    if (!this.slots.includes(slot)) this.slots.push(slot);
    runner.onFatal = (jobs, reason) => this.fatalInputs.record(jobs, reason, runner);
    runner.onHandBack = (job) => {
      this.onRequeue(job);
      this.onChange();
    };
    worker.onDeath(({ reason, isBystander }) => {
      slot.runner = undefined;
      if (!isBystander) {
        const isConsecutive = performance.now() - slot.filledAt < IDLE_TIMEOUT_MS;
        slot.deaths = isConsecutive ? slot.deaths + 1 : 1;
        this.lastFailure = slot.deaths < DEATHS_FOR_OUTAGE ? reason : `its worker keeps dying: ${reason}`;
        this.log.error({ pid: worker.pid, code: 'WORKER_DIED' }, reason);
        this.onDeath();
        this.onChange();
      }
      this.inBackground(() => this.replace(slot));
    });
    this.onChange();
    return runner;
  }

  private async replace(slot: Slot): Promise<void> {
    const { signal } = this.stopping;
    for (let failures = slot.deaths; !slot.runner; failures++) {
      const delay = failures && Math.min(RESTART_DELAY_MS.first * 2 ** (failures - 1), RESTART_DELAY_MS.max);
      await sleep(delay, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      try {
        const { pid } = this.fill(slot, await this.startWorker(slot.device, slot.index, this.stopping.signal)).worker;
        this.log.info({ pid }, 'replaced a worker');
      } catch (error) {
        if (signal.aborted) return;
        slot.failedStarts++;
        this.lastFailure = `its worker died and cannot be replaced: ${messageOf(error)}`;
        this.log.error(this.lastFailure);
        this.onChange();
      }
    }
  }

  private retireIdle(): void {
    const slot = this.slots.findLast(
      ({ mayRetire, pendingBatches, runner, lastUsed }) =>
        mayRetire && runner?.activeJobs === 0 && pendingBatches === 0 && performance.now() - lastUsed > IDLE_TIMEOUT_MS,
    );
    if (!slot) return;
    this.inBackground(() => this.remove(slot));
    this.log.info({ workers: this.slots.length }, 'retired an idle worker');
  }

  private async remove(slot: Slot): Promise<void> {
    this.slots.splice(this.slots.indexOf(slot), 1);
    await slot.runner?.worker.stop();
    if (slot.isExtra) this.resources.releaseExtraWorker();
  }

  private inBackground(work: () => Promise<void>): void {
    const task = work().finally(() => this.background.delete(task));
    this.background.add(task);
  }
}
