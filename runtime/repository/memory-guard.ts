// A 507 makes the platform unload other archives and try again, so it is given only where that would help.
import type { ModelDescription } from '../../core/archive/description';
import { traitsOf } from '../../core/backends';
import { messageOf, ServingError } from '../../core/errors';
import { isError } from '../../core/findings';
import { megabytes } from '../../core/text';
import { withCause } from '../base/errors';
import { readGpuMemory } from '../base/memory';
import { Sweeper } from '../base/sweeper';
import type { Resources } from '../pool/resources';
import { isGpuOutOfMemory } from '../workers/gpu-failures';
import type { LoadedArchive } from './loaded-archive';

/** The shares of memory that stay free: after a load, during one, and during that of an archive that is alone. */
const KEPT_FREE = { after: 0.1, during: 0.05, alone: 0.02 };

const WATCH_EVERY_MS = 20;

/** A load gives way to others that are under way, and is tried again after them. */
class Crowded extends Error {}

export class MemoryGuard {
  private readonly watches = new Sweeper<(now: number) => void>((watch, now) => watch(now), WATCH_EVERY_MS);
  /** The loads and unloads under way, with the bytes that each is about to take. */
  private readonly changes = new Map<Promise<unknown>, number>();
  /** The attempts to load, and the unloads, that hold memory at this moment. */
  private readonly holders = new Set<Promise<unknown>>();
  private reading = { at: 0, freeBytes: 0 };

  /** `countLoaded` gives the number of archives that could be unloaded. */
  constructor(
    private readonly resources: Resources,
    private readonly countLoaded: () => number,
  ) {}

  /** Loads an archive of these models, unless memory would run out. It is registered before a later load goes on. */
  admit(
    models: readonly ModelDescription[],
    load: (signal: AbortSignal) => Promise<LoadedArchive>,
    register: (archive: LoadedArchive) => void,
  ): Promise<void> {
    const earlier = [...this.changes.keys()];
    // One with a known fault is left to fail by it.
    const isSound = !models.some(({ findings }) => findings.some(isError));
    const engines = isSound ? models.filter(({ backend }) => traitsOf(backend).isEngine) : [];
    const weightBytes = engines
      .flatMap(({ versions }) => versions)
      .reduce((sum, each) => sum + (each.weightBytes ?? each.sizeBytes), 0);
    const isOnCpu = ({ config }: ModelDescription) => config.instance_group.some(({ kind }) => kind === 'KIND_CPU');
    const isForGpu = this.resources.machine.gpus > 0 && !engines.every(isOnCpu);

    const hasEarlier = () => earlier.some((change) => this.changes.has(change));
    const attempt = async () => {
      if (isForGpu) await this.checkGpus(weightBytes);
      this.checkWeights(weightBytes, earlier, hasEarlier());
      return this.watchLoad(load, hasEarlier);
    };
    const persist = (): Promise<LoadedArchive> =>
      this.hold(attempt()).catch(async (error: unknown) => {
        if (!(error instanceof Crowded)) throw this.explain(error);
        await Promise.allSettled([...earlier, ...this.holders]);
        return persist();
      });
    return this.track(persist().then(register), weightBytes);
  }

  /** Loads that begin meanwhile count on its memory coming back. */
  trackUnload(unloading: Promise<void>): Promise<void> {
    return this.track(this.hold(unloading), 0);
  }

  private track<T>(change: Promise<T>, bytes: number): Promise<T> {
    const tracked = change.finally(() => this.changes.delete(tracked));
    this.changes.set(tracked, bytes);
    return tracked;
  }

  private hold<T>(work: Promise<T>): Promise<T> {
    const held = work.finally(() => this.holders.delete(held));
    this.holders.add(held);
    return held;
  }

  /** Turns a lack of GPU memory into a 507, if more than `own` archives are loaded. */
  explain(error: unknown, own = 0): unknown {
    const isCurable = this.resources.machine.gpus > 0 && this.countLoaded() > own && isGpuOutOfMemory(messageOf(error));
    return isCurable ? withCause(new ServingError('OUT_OF_MEMORY', messageOf(error)), error) : error;
  }

  private async checkGpus(weightBytes: number): Promise<void> {
    for (const { usedBytes, totalBytes } of await readGpuMemory()) {
      const amounts = `its weights are ${megabytes(weightBytes)}, and a GPU has ${megabytes(totalBytes - usedBytes)} free of ${megabytes(totalBytes)}`;
      if (weightBytes > totalBytes) throw tooLarge(amounts);
      if (usedBytes + weightBytes > totalBytes * (1 - KEPT_FREE.during) && this.countLoaded() > 0)
        throw noRoom(amounts);
    }
  }

  private checkWeights(weightBytes: number, earlier: readonly Promise<unknown>[], hasEarlier: boolean): void {
    const { memory } = this.resources;
    const promised = earlier.reduce((sum, change) => sum + (this.changes.get(change) ?? 0), 0);
    // Little enough is simply tried, so that a broken archive gets its own error however full the memory is.
    if (weightBytes + promised < memory.limitBytes * KEPT_FREE.alone) return;
    const freeBytes = memory.freeBytes - promised;
    const amounts = `its weights are ${megabytes(weightBytes)}, and ${this.describe(freeBytes)}`;
    if (weightBytes + memory.frontBytes > memory.limitBytes) throw tooLarge(amounts);
    if (freeBytes - weightBytes >= memory.limitBytes * KEPT_FREE.after) return;
    if (this.countLoaded() > 0) throw noRoom(amounts);
    if (hasEarlier) throw new Crowded();
  }

  /** What code takes cannot be known beforehand, so its load is stopped before the kernel would have to kill something. */
  private async watchLoad(
    load: (signal: AbortSignal) => Promise<LoadedArchive>,
    hasEarlier: () => boolean,
  ): Promise<LoadedArchive> {
    const { memory } = this.resources;
    const objection = (freeBytes: number, share: number) => {
      if (freeBytes >= memory.limitBytes * share) return undefined;
      const amounts = `with this archive, ${this.describe(freeBytes)}`;
      if (this.countLoaded() > 0) return noRoom(amounts);
      if (hasEarlier()) return new Crowded();
      if (freeBytes >= memory.limitBytes * KEPT_FREE.alone) return undefined;
      return this.holders.size > 1 ? new Crowded() : tooLarge(amounts);
    };
    const abort = new AbortController();
    const watch = this.watches.add((now) => {
      if (this.reading.at !== now) this.reading = { at: now, freeBytes: memory.freeBytes };
      const reason = objection(this.reading.freeBytes, KEPT_FREE.during);
      if (reason) abort.abort(reason);
    });
    const archive = await load(abort.signal)
      .catch((error: unknown) => Promise.reject(abort.signal.reason ?? error))
      .finally(() => watch.leave());
    const reason = abort.signal.reason ?? objection(memory.freeBytes, KEPT_FREE.after);
    if (!reason) return archive;
    await archive.stop();
    throw reason;
  }

  private describe(freeBytes: number): string {
    return `the server has ${megabytes(Math.max(freeBytes, 0))} free of ${megabytes(this.resources.memory.limitBytes)}`;
  }
}

function noRoom(amounts: string): ServingError {
  return new ServingError('OUT_OF_MEMORY', `${amounts}; unload another`);
}

function tooLarge(amounts: string): ServingError {
  return new ServingError('LOAD_FAILED', `it does not fit even alone: ${amounts}; choose a larger instance type`);
}
