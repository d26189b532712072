// V8 sizes its heap for a machine that it has to itself. Here, what the front takes is lost to the models.
import { Session } from 'node:inspector';
import { setFlagsFromString } from 'node:v8';

const IDLE = { ms: 1000, maxUtilization: 0.05 };

let idleTimer: NodeJS.Timeout | undefined;

export function keepHeapSmall(isMultiModel: boolean): void {
  // On Node 24, the space for new objects would grow to 200 MB under load, and requests would be no faster for it.
  setFlagsFromString('--semi-space-growth-factor=1');
  // The middle of V8's three compilers would take on all the code that loads archives, and keep 10 MB from that work.
  if (isMultiModel) setFlagsFromString('--no-maglev');
}

/** Gives the memory of old garbage, such as an archive's, back to the system. That is a pause, so it waits for a lull. */
export function collectGarbageWhenIdle(): void {
  const before = performance.eventLoopUtilization();
  clearTimeout(idleTimer);
  idleTimer = setTimeout(() => {
    if (performance.eventLoopUtilization(before).utilization > IDLE.maxUtilization) return collectGarbageWhenIdle();
    // It is within this process, and opens no port.
    const session = new Session();
    session.connect();
    session.post('HeapProfiler.collectGarbage', () => setImmediate(() => session.disconnect()));
  }, IDLE.ms).unref();
}
