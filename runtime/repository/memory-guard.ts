// Keeps the loads of a multi-model endpoint within memory. A 507 makes SageMaker unload other archives and retry, so it
// is returned only when that would help.

import { messageOf, ServingError } from '../../core/base/errors';
import { isError } from '../../core/base/findings';
import { megabytes } from '../../core/base/text';
import { formatOf } from '../../core/formats/registry';
import type { ModelDescription } from '../../core/model/description';
import { NO_DESCRIPTORS } from '../base/descriptors';
import { readGpuMemory } from '../base/memory';
import { Sweeper } from '../base/sweeper';
import type { Resources } from '../pool/resources';
import { isGpuOutOfMemory } from '../workers/gpu-failures';
import type { LoadedArchive } from './loaded-archive';

/** The fraction of memory that must stay free: after a load, during one, and during the load of the only archive. */
const MIN_FREE_FRACTION = { after: 0.1, during: 0.05, alone: 0.02 };

const POLL_INTERVAL_MS = 20;

/** Signals that a load does not fit beside others in progress, and must be retried once they have finished. */
class RetryLater extends Error {}

export class MemoryGuard {
  private readonly watches = new Sweeper<() => void>((watch) => watch(), POLL_INTERVAL_MS);
  /** The loads and unloads in progress, with the bytes that each is expected to allocate. */
  private readonly operations = new Map<Promise<unknown>, number>();
  /** The load attempts and unloads that hold memory now. Unlike `operations`, this omits loads that wait to retry. */
  private readonly holdingMemory = new Set<Promise<unknown>>();

  /** `countLoaded` gives the number of archives that could be unloaded. */
  constructor(
    private readonly resources: Resources,
    private readonly countLoaded: () => number,
  ) {}

  /** Loads an archive unless memory would run out. `register` is called before any waiting load resumes. */
  admit(
    models: readonly ModelDescription[],
    load: (signal: AbortSignal) => Promise<LoadedArchive>,
    register: (archive: LoadedArchive) => void,
  ): Promise<void> {
    const earlier = [...this.operations.keys()];
    // An archive with a known error counts as empty, so that it fails with that error and not with a 507.
    const hasNoErrors = !models.some(({ findings }) => findings.some(isError));
    const engines = hasNoErrors ? models.filter((model) => formatOf(model).isEngine) : [];
    const weightBytes = engines
      .flatMap(({ versions }) => versions)
      .reduce((sum, each) => sum + (each.weightBytes ?? each.sizeBytes), 0);
    const isOnCpu = ({ config }: ModelDescription) => config.instance_group.some(({ kind }) => kind === 'KIND_CPU');
    const isForGpu = this.resources.machine.gpus > 0 && !engines.every(isOnCpu);

    const hasEarlier = () => earlier.some((operation) => this.operations.has(operation));
    const attempt = async () => {
      if (isForGpu) await this.checkGpus(weightBytes);
      this.checkWeights(weightBytes, earlier, hasEarlier());
      return this.watchLoad(load, hasEarlier);
    };
    const attemptWithRetry = (): Promise<LoadedArchive> =>
      this.hold(attempt()).catch(async (error: unknown) => {
        if (!(error instanceof RetryLater)) throw this.explain(error);
        await Promise.allSettled([...earlier, ...this.holdingMemory]);
        return attemptWithRetry();
      });
    return this.track(attemptWithRetry().then(register), weightBytes);
  }

  /** Tracks an unload, so that a load which starts meanwhile can wait for its memory. */
  trackUnload(unloading: Promise<void>): Promise<void> {
    return this.track(this.hold(unloading), 0);
  }

  private track<T>(operation: Promise<T>, bytes: number): Promise<T> {
    const tracked = operation.finally(() => this.operations.delete(tracked));
    this.operations.set(tracked, bytes);
    return tracked;
  }

  private hold<T>(work: Promise<T>): Promise<T> {
    const held = work.finally(() => this.holdingMemory.delete(held));
    this.holdingMemory.add(held);
    return held;
  }

  /**
   * Turns a lack of GPU memory or of file descriptors into a 507, if there are other archives than the caller's
   * `ownCount` to unload.
   */
  explain(error: unknown, ownCount = 0): unknown {
    const message = messageOf(error);
    const lacksRoom =
      message.includes(NO_DESCRIPTORS) || (this.resources.machine.gpus > 0 && isGpuOutOfMemory(message));
    const unloadCanHelp = lacksRoom && this.countLoaded() > ownCount;
    return unloadCanHelp ? new ServingError('OUT_OF_MEMORY', message, { cause: error }) : error;
  }

  private async checkGpus(weightBytes: number): Promise<void> {
    for (const { usedBytes, totalBytes } of await readGpuMemory()) {
      const amounts = `its weights are ${megabytes(weightBytes)}, and a GPU has ${megabytes(totalBytes - usedBytes)} free of ${megabytes(totalBytes)}`;
      if (weightBytes > totalBytes) throw tooLarge(amounts);
      if (usedBytes + weightBytes > totalBytes * (1 - MIN_FREE_FRACTION.during) && this.countLoaded() > 0)
        throw noRoom(amounts);
    }
  }

  private checkWeights(weightBytes: number, earlier: readonly Promise<unknown>[], hasEarlier: boolean): void {
    const { memory } = this.resources;
    const reservedBytes = earlier.reduce((sum, operation) => sum + (this.operations.get(operation) ?? 0), 0);
    // A small archive is always tried, so that a broken one reports its own error however full the memory is.
    if (weightBytes + reservedBytes < memory.limitBytes * MIN_FREE_FRACTION.alone) return;
    const freeBytes = memory.freeBytes - reservedBytes;
    const amounts = `its weights are ${megabytes(weightBytes)}, and ${this.describe(freeBytes)}`;
    if (weightBytes + memory.frontBytes > memory.limitBytes) throw tooLarge(amounts);
    if (freeBytes - weightBytes >= memory.limitBytes * MIN_FREE_FRACTION.after) return;
    if (this.countLoaded() > 0) throw noRoom(amounts);
    if (hasEarlier) throw new RetryLater();
  }

  /**
   * Polls memory during a load and aborts it before the kernel must kill a process. Code's needs cannot be predicted.
   */
  private async watchLoad(
    load: (signal: AbortSignal) => Promise<LoadedArchive>,
    hasEarlier: () => boolean,
  ): Promise<LoadedArchive> {
    const { memory } = this.resources;
    const refusalAt = (freeBytes: number, minFreeFraction: number) => {
      if (freeBytes >= memory.limitBytes * minFreeFraction) return undefined;
      const amounts = `with this archive, ${this.describe(freeBytes)}`;
      if (this.countLoaded() > 0) return noRoom(amounts);
      if (hasEarlier()) return new RetryLater();
      if (freeBytes >= memory.limitBytes * MIN_FREE_FRACTION.alone) return undefined;
      return this.holdingMemory.size > 1 ? new RetryLater() : tooLarge(amounts);
    };
    const abort = new AbortController();
    const watch = this.watches.add(() => {
      if (abort.signal.aborted || !refusalAt(memory.polledFreeBytes, MIN_FREE_FRACTION.during)) return;
      // The polled value may be from before an unload, so a refusal is confirmed with a fresh one.
      const reason = refusalAt(memory.freeBytes, MIN_FREE_FRACTION.during);
      if (reason) abort.abort(reason);
    });
    const archive = await load(abort.signal)
      .catch((error: unknown) => Promise.reject(abort.signal.reason ?? error))
      .finally(() => watch.remove());
    const reason = abort.signal.reason ?? refusalAt(memory.freeBytes, MIN_FREE_FRACTION.after);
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
