import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, ServingError } from '../../core/errors';
import type { Device } from '../../core/placement';
import type { Logger } from '../base/logger';
import type { Job } from '../model/job';
import type { Resources } from './resources';
import type { Runner } from './runner';

const RESTART_DELAY_MS = { first: 50, longest: 10_000 };
const FAILED_STARTS_FOR_OUTAGE = 3;
/** With no batch finished between them. One caller's bad requests among others' good ones never add up to this. */
const DEATHS_FOR_OUTAGE = 5;
/** After such deaths, how long a worker must live to count as healthy, if it is given no batch. */
const PROBATION_MS = 10_000;
/** How much work a worker is sent ahead, so that it never waits for the front. A slow model is sent none. */
const AHEAD = { ms: 2, mostBatches: 16, slowestMs: 10 };
const RETIRE_AFTER_MS = 60_000;
const GROWTH_PAUSE_AFTER_FAILURE_MS = 30_000;

/** `signal` ends a start that is no longer wanted. */
export type StartWorker = (device: Device, slot: number, signal: AbortSignal) => Promise<Runner>;

/** How many workers a pool may have. */
export interface Growth {
  readonly mostWorkers: number;
  /** If they mostly wait for the models that they call. */
  readonly mostWaitingWorkers: number;
}

/** A place for a worker. It outlives the worker in it, which is replaced when it dies. */
export interface Slot {
  readonly index: number;
  readonly device: Device;
  /** Paid for from the budget that CPU models share. */
  readonly isExtra: boolean;
  /** It was added under load, and goes again when idle. */
  mayRetire: boolean;
  runner?: Runner;
  /** How many it has been sent and has not finished. */
  batches: number;
  filledAt: number;
  lastUsed: number;
  /** Deaths since it last finished a batch. */
  deaths: number;
}

export function isFree(slot: Slot): slot is Slot & { runner: Runner } {
  return slot.batches === 0 && slot.runner?.worker.isAlive === true;
}

/** The workers of one model version: it hands out idle ones, replaces dead ones, and grows and shrinks. */
export class WorkerPool {
  /** Called when a worker becomes free, and when an outage begins. */
  onChange: () => void = () => {};
  onBatch: () => void = () => {};
  onDeath: () => void = () => {};
  /** Called with a job that a worker was given and did not run. */
  onReturned = (job: Job): void => job.end(new ServingError('WORKER_DIED', this.lastFailure));
  readonly slots: Slot[] = [];
  private readonly stopping = new AbortController();
  private readonly background = new Set<Promise<unknown>>();
  private retirement?: NodeJS.Timeout;
  private nextIndex = 0;
  private failedStarts = 0;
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

  private get mostlyWaits(): boolean {
    return this.slots[0]?.runner?.mostlyWaits === true;
  }

  get outage(): string | undefined {
    if (!this.lastFailure) return undefined;
    const isDown = ({ runner, deaths, filledAt }: Slot) =>
      runner
        ? deaths >= DEATHS_FOR_OUTAGE && performance.now() - filledAt < PROBATION_MS
        : deaths >= DEATHS_FOR_OUTAGE || this.failedStarts >= FAILED_STARTS_FOR_OUTAGE;
    return this.slots.every(isDown) ? this.lastFailure : undefined;
  }

  /** Adds a worker that stays until the model is unloaded. */
  async add(device: Device): Promise<Runner> {
    const slot = this.newSlot(device, false);
    return this.fill(slot, await this.startWorker(device, slot.index, this.stopping.signal));
  }

  /** Adds a worker like the first, if memory and the shared budget allow. A failure is logged, not thrown. */
  async addExtra({ mayRetire, takesVcpu }: { mayRetire: boolean; takesVcpu: boolean }): Promise<void> {
    const [first] = this.slots;
    if (!first?.runner) return;
    const slot = { ...this.newSlot(first.device, takesVcpu), mayRetire };
    const starting = this.resources.startExtra(first.runner.report.costBytes, takesVcpu, () =>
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

  mayGrow({ mostWorkers, mostWaitingWorkers }: Growth): boolean {
    return this.slots.length < mostWorkers || (this.slots.length < mostWaitingWorkers && this.mostlyWaits);
  }

  /** Adds one worker in the background, unless one is on its way or there are enough. */
  grow(growth: Growth): void {
    const count = this.slots.length;
    const isPaused = this.stopping.signal.aborted || performance.now() < this.growAgainAt;
    if (!this.mayGrow(growth) || this.background.size > 0 || isPaused) return;
    this.retirement ??= setInterval(() => this.retireIdle(), RETIRE_AFTER_MS / 4).unref();
    this.inBackground(async () => {
      await this.addExtra({ mayRetire: true, takesVcpu: count >= growth.mostWaitingWorkers || !this.mostlyWaits });
      if (this.slots.length > count) this.log.info({ workers: this.slots.length }, 'added a worker under load');
    });
  }

  /** A free slot: the one with the fewest open streams, and of those the earliest, so that later ones can retire. */
  findIdle(): Slot | undefined {
    let best: Slot | undefined;
    for (const slot of this.slots) {
      if (isFree(slot) && (!best?.runner || slot.runner.openJobs < best.runner.openJobs)) best = slot;
    }
    return best;
  }

  /** The busy slot with the fewest batches, of those that will be done in a moment. */
  findSoonIdle(now: number): Slot | undefined {
    let best: Slot | undefined;
    for (const slot of this.slots) {
      const worker = slot.runner?.worker;
      if (!worker?.isAlive || worker.meanMs > AHEAD.slowestMs || (best && slot.batches >= best.batches)) continue;
      const most = Math.min(Math.max(AHEAD.ms / worker.meanMs, 2), AHEAD.mostBatches);
      if (slot.batches < most && worker.isBrisk(now)) best = slot;
    }
    return best;
  }

  run(slot: Slot, jobs: readonly Job[]): void {
    const { runner } = slot;
    if (!runner) return;
    void runner.run(jobs, slot.batches++ > 0).then((returned) => {
      slot.batches--;
      if (returned.length === 0) this.onBatch();
      if (returned.length === 0 && runner.worker.isAlive) slot.deaths = 0;
      slot.lastUsed = performance.now();
      for (const job of returned) if (!job.isOver) this.onReturned(job);
      this.onChange();
    });
  }

  /** Ends the starts that are under way, and allows no more. */
  abandon(): void {
    this.stopping.abort();
  }

  async stop(): Promise<void> {
    this.abandon();
    clearInterval(this.retirement);
    await Promise.all(this.background);
    await Promise.all([...this.slots].map((slot) => this.remove(slot)));
  }

  private newSlot(device: Device, isExtra: boolean): Slot {
    return {
      index: this.nextIndex++,
      device,
      isExtra,
      mayRetire: false,
      batches: 0,
      filledAt: 0,
      lastUsed: performance.now(),
      deaths: 0,
    };
  }

  private fill(slot: Slot, runner: Runner): Runner {
    const { worker } = runner;
    slot.runner = runner;
    slot.filledAt = performance.now();
    if (!this.slots.includes(slot)) this.slots.push(slot);
    worker.onDeath(({ reason, isBystander, hasLostCuda }) => {
      slot.runner = undefined;
      if (!isBystander) {
        // One index out of range ends CUDA, and a caller who retries it must not take the instance out of service.
        const isInARow = performance.now() - slot.filledAt < RETIRE_AFTER_MS && !hasLostCuda;
        slot.deaths = isInARow ? slot.deaths + 1 : 1;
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
    for (let setbacks = slot.deaths; !slot.runner; setbacks++) {
      const delay = setbacks && Math.min(RESTART_DELAY_MS.first * 2 ** (setbacks - 1), RESTART_DELAY_MS.longest);
      await sleep(delay, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      try {
        const { pid } = this.fill(slot, await this.startWorker(slot.device, slot.index, this.stopping.signal)).worker;
        this.failedStarts = 0;
        this.log.info({ pid }, 'replaced a worker');
      } catch (error) {
        if (signal.aborted) return;
        this.failedStarts++;
        this.lastFailure = `its worker died and cannot be replaced: ${messageOf(error)}`;
        this.log.error(this.lastFailure);
        this.onChange();
      }
    }
  }

  private retireIdle(): void {
    const slot = this.slots.findLast(
      ({ mayRetire, batches, runner, lastUsed }) =>
        mayRetire && runner?.openJobs === 0 && batches === 0 && performance.now() - lastUsed > RETIRE_AFTER_MS,
    );
    if (!slot) return;
    this.inBackground(() => this.remove(slot));
    this.log.info({ workers: this.slots.length }, 'retired an idle worker');
  }

  private async remove(slot: Slot): Promise<void> {
    this.slots.splice(this.slots.indexOf(slot), 1);
    await slot.runner?.worker.stop();
    if (slot.isExtra) this.resources.returnExtra();
  }

  private inBackground(work: () => Promise<void>): void {
    const task = work().finally(() => this.background.delete(task));
    this.background.add(task);
  }
}
