// Lets the front process's main thread run first when the CPUs are all busy. It needs little time, but every request and
// every health check waits for it. docs/performance.md has what this costs.
import { writeFile } from 'node:fs/promises';
import { getPriority, setPriority } from 'node:os';

/** At this much more niceness, a process gets about a ninth of the CPU time of one that competes with it. */
const NICENESS = 10;
const MAX_NICENESS = 19;

/** Lowers the priority of a child that leads a session of its own. Threads and processes that it starts inherit that. */
export function yieldToFront(pid: number): void {
  try {
    setPriority(pid, Math.min(getPriority() + NICENESS, MAX_NICENESS));
  } catch {
    // The child has ended already.
  }
  // Outside a container, Linux may divide the CPUs among sessions first, and then only this file has an effect.
  writeFile(`/proc/${pid}/autogroup`, String(NICENESS)).catch(() => {});
}

/** Lowers the priority of the calling thread. Only Linux has one for each thread. */
export function yieldToMainThread(): void {
  if (process.platform === 'linux') setPriority(Math.min(getPriority() + NICENESS, MAX_NICENESS));
}
