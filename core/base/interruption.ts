// A signal ends Node without running its exit listeners, and those are what stop installers and remove temporary files.
import { constants } from 'node:os';

export const STOP_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const;

let state: 'guest' | 'owner' | 'watching' = 'guest';
const stoppers = new Set<() => Promise<void>>();

/** Lets this module handle signals. Only our own programs call it, so a CDK app keeps its own reaction to them. */
export function ownSignals(): void {
  state = 'owner';
}

/** Called once there is something to clean up, and no sooner, because a handler must wait for synchronous work. */
export function watchSignals(): void {
  if (state !== 'owner') return;
  state = 'watching';
  for (const signal of STOP_SIGNALS) process.on(signal, () => void interrupt(signal));
}

/** Has a signal wait for `stop`, so that a child can clean up after itself. Returns a function that cancels this. */
export function stopOnSignal(stop: () => Promise<void>): () => void {
  watchSignals();
  stoppers.add(stop);
  return () => stoppers.delete(stop);
}

async function interrupt(signal: (typeof STOP_SIGNALS)[number]): Promise<void> {
  // A server has a listener of its own, and exits when it has finished its requests.
  if (process.listenerCount(signal) > 1) return;
  await Promise.allSettled([...stoppers].map((stop) => stop()));
  // A shell stops its script only if the command died of the signal, so the last exit listener raises it again.
  process.once('exit', () => process.removeAllListeners(signal).kill(process.pid, signal));
  process.exit(128 + constants.signals[signal]);
}
