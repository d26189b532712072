import { Session } from 'node:inspector';

const IDLE = { ms: 1000, maxUtilization: 0.05 };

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
