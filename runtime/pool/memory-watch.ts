// Replaces a worker that grows as it answers, before the kernel must choose a process to kill or kills them all.
import { megabytes } from '../../core/base/text';
import type { Memory } from '../base/memory';
import type { WorkerProcesses } from '../workers/worker-processes';

/** With less than this free, a grown worker is killed. With less than twice this, it may first finish its batch. */
const RESERVE = { fraction: 0.02, minBytes: 2 ** 25, maxBytes: 2 ** 28 };

/** The next check comes before a process that fills pages at this speed could reach the reserve. */
const FASTEST_BYTES_PER_MS = 2 ** 22;
const INTERVAL_MS = { min: 20, max: 1000 };

/** Checks free memory for as long as the server runs. */
export function watchMemory(memory: Memory, processes: WorkerProcesses): void {
  const reserveBytes = Math.min(Math.max(memory.limitBytes * RESERVE.fraction, RESERVE.minBytes), RESERVE.maxBytes);
  const check = async () => {
    const startedAt = performance.now();
    const freeBytes = memory.polledFreeBytes;
    const relieved = freeBytes < 2 * reserveBytes ? relieve(memory.freeBytes) : undefined;
    const checkMs = performance.now() - startedAt;
    await relieved;
    const safeMs = (freeBytes - 2 * reserveBytes) / FASTEST_BYTES_PER_MS;
    // With hundreds of workers a check is slow, and must not take more than a tenth of the front process's time.
    setTimeout(check, Math.min(Math.max(safeMs, INTERVAL_MS.min, 10 * checkMs), INTERVAL_MS.max)).unref();
  };
  const relieve = async (measuredBytes: number) => {
    // A load that does not fit is no reason to stop another model, since the load can fail instead.
    const freeBytes = processes.all.reduce((sum, { growth }) => sum + growth.loadingBytes, measuredBytes);
    if (freeBytes >= 2 * reserveBytes) return;
    const [most] = processes.all
      .map((process) => ({ process, bytes: process.growth.bytes }))
      .sort((a, b) => b.bytes - a.bytes);
    // If no worker has grown by much, something else has the memory, and a restart would not help.
    if (!most || most.bytes < Math.max(freeBytes, reserveBytes)) return;
    const reason =
      `was stopped because it had grown by ${megabytes(most.bytes)} since it loaded, leaving ` +
      `${megabytes(Math.max(freeBytes, 0))} of ${megabytes(memory.limitBytes)} free; look for a leak, or choose a larger instance type`;
    if (freeBytes >= reserveBytes) return processes.retire(most.process, reason);
    // In a shared process the running batch may be innocent, so it is run again, in a process of its own.
    most.process.kill(reason, processes.isShared(most.process));
    await most.process.ended;
  };
  void check();
}
