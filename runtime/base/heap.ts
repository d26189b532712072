import { Session } from 'node:inspector';
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

const IDLE = { ms: 1000, maxUtilization: 0.05 };

/** Under load V8 would let the young generation grow to several times this. A smaller bound costs throughput. */
const MAX_YOUNG_BYTES = 2 ** 24;

/**
 * Bounds the young generation of a running process. Its size can be limited only on the command line, so its growth is
 * turned off whenever it has reached the bound.
 */
export function limitYoungGeneration(): void {
  let wasFull = false;
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    const isFull = (young?.space_size ?? 0) >= MAX_YOUNG_BYTES;
    if (isFull !== wasFull) setFlagsFromString(`--semi-space-growth-factor=${isFull ? 1 : 2}`);
    wasFull = isFull;
  }).observe({ type: 'gc' });
}

let idleTimer: NodeJS.Timeout | undefined;

/**
 * Returns the memory of old garbage, such as an unloaded archive's, to the system, where models can use it. A full
 * collection pauses the front process, so this waits until it is idle.
 */
export function collectGarbageWhenIdle(): void {
  const before = performance.eventLoopUtilization();
  clearTimeout(idleTimer);
  idleTimer = setTimeout(() => {
    if (performance.eventLoopUtilization(before).utilization > IDLE.maxUtilization) return collectGarbageWhenIdle();
    // This inspector session stays within the process, and opens no port.
    const session = new Session();
    session.connect();
    session.post('HeapProfiler.collectGarbage', () => setImmediate(() => session.disconnect()));
  }, IDLE.ms).unref();
}

/**
 * Frees a buffer's memory without waiting for garbage collection, and leaves every view of it empty. It needs
 * `ArrayBuffer.transfer`, so on Node 20 it does nothing.
 */
export function freeNow(buffer: ArrayBufferLike): void {
  (buffer as { transfer?(size: number): void }).transfer?.(0);
}
