import { STOP_SIGNALS } from '../../core/base/interruption';

/** Resolves with the first signal to stop. Later ones are ignored: npm and the terminal may each send their own. */
export function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) process.on(signal, () => resolve(signal));
  });
}
