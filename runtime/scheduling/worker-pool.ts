import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../core/errors';
import type { Device } from '../../core/placement';
import type { Logger } from '../logger';
import type { Job } from './job';
import type { Resources } from './resources';
import type { Runner } from './runner';

const RESTART_DELAY_MS = { first: 50, longest: 10_000 };
const FAILED_STARTS_FOR_OUTAGE = 3;
const RETIRE_AFTER_MS = 60_000;
const GROWTH_PAUSE_AFTER_FAILURE_MS = 30_000;

export type StartWorker = (device: Device, slot: number) => Promise<Runner>;

/** A place for a worker. It outlives the worker in it, which is replaced when it dies. */
export interface Slot {
  readonly index: number;
  readonly device: Device;
  /** Paid for from the budget that CPU models share. */
  readonly isExtra: boolean;
  /** It was added under load, and goes again when idle. */
  mayRetire: boolean;
  runner?: Runner;
  busy: boolean;
  lastUsed: number;
  /** Deaths since it last finished a batch. */
  deaths: number;
}

export function isFree(slot: Slot): slot is Slot & { runner: Runner } {
  return !slot.busy && slot.runner?.worker.isAlive === true;
}

/** The workers of one model version: it hands out idle ones, replaces dead ones, and grows and shrinks. */
export class WorkerPool {
  /** Called when a worker becomes free, and when an outage begins. */
  onChange: () => void = () => {};
  onBatch: () => void = () => {};
  readonly slots: Slot[] = [];
  private readonly stopping = new AbortController();
  private readonly background = new Set<Promise<unknown>>();
  private readonly retirement = setInterval(() => this.retireIdle(), RETIRE_AFTER_MS / 4).unref();
  private nextIndex = 0;
  private failedStarts = 0;
  private lastFailure = '';
  private growAgainAt = 0;

  constructor(
    private readonly startWorker: StartWorker,
    private readonly resources: Resources,
    private readonly log: Logger,
  ) {}

  get runners(): Runner[] {
    return this.slots.flatMap((slot) => slot.runner ?? []);
  }

  get outage(): string | undefined {
    return this.failedStarts >= FAILED_STARTS_FOR_OUTAGE && this.runners.length === 0 ? this.lastFailure : undefined;
  }

  /** Adds a worker that stays until the model is unloaded. */
  async add(device: Device): Promise<Runner> {
    const slot = this.newSlot(device, false);
    return this.fill(slot, await this.startWorker(device, slot.index));
  }

  /** Adds a worker like the first, if the shared budget and memory allow. A failure is logged, not thrown. */
  async addExtra(mayRetire: boolean): Promise<void> {
    const [first] = this.slots;
    if (!first?.runner) return;
    const slot = { ...this.newSlot(first.device, true), mayRetire };
    const starting = this.resources.startExtra(first.runner.report.costBytes, () =>
      this.startWorker(slot.device, slot.index),
    );
    if (!starting) return;
    try {
      this.fill(slot, await starting);
    } catch (error) {
      this.growAgainAt = performance.now() + GROWTH_PAUSE_AFTER_FAILURE_MS;
      this.log.warn(`could not add a worker: ${messageOf(error)}`);
    }
  }

  /** Adds one worker in the background, unless one is on its way or there are `most` already. */
  grow(most: number): void {
    const count = this.slots.length;
    if (
      count >= most ||
      this.background.size > 0 ||
      this.stopping.signal.aborted ||
      performance.now() < this.growAgainAt
    )
      return;
    this.inBackground(async () => {
      await this.addExtra(true);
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

  /** Runs a batch in a free slot. */
  run(slot: Slot, jobs: readonly Job[]): void {
    slot.busy = true;
    this.onBatch();
    void slot.runner?.run(jobs).then(() => {
      if (slot.runner?.worker.isAlive) slot.deaths = 0;
      slot.busy = false;
      slot.lastUsed = performance.now();
      this.onChange();
    });
  }

  async stop(): Promise<void> {
    this.stopping.abort();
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
      busy: false,
      lastUsed: performance.now(),
      deaths: 0,
    };
  }

  private fill(slot: Slot, runner: Runner): Runner {
    const { worker } = runner;
    slot.runner = runner;
    if (!this.slots.includes(slot)) this.slots.push(slot);
    worker.onDeath((reason) => {
      slot.runner = undefined;
      this.log.error({ pid: worker.pid, code: 'WORKER_DIED' }, reason);
      this.inBackground(() => this.replace(slot));
    });
    this.onChange();
    return runner;
  }

  private async replace(slot: Slot): Promise<void> {
    const { signal } = this.stopping;
    while (!slot.runner) {
      const delay = Math.min(RESTART_DELAY_MS.first * 2 ** slot.deaths++, RESTART_DELAY_MS.longest);
      await sleep(delay, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      try {
        const { pid } = this.fill(slot, await this.startWorker(slot.device, slot.index)).worker;
        this.failedStarts = 0;
        this.log.info({ pid }, 'replaced a worker');
      } catch (error) {
        this.failedStarts++;
        this.lastFailure = `its worker died and cannot be replaced: ${messageOf(error)}`;
        this.log.error(this.lastFailure);
        this.onChange();
      }
    }
  }

  private retireIdle(): void {
    const slot = this.slots.findLast(
      ({ mayRetire, busy, runner, lastUsed }) =>
        mayRetire && runner?.openJobs === 0 && !busy && performance.now() - lastUsed > RETIRE_AFTER_MS,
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
