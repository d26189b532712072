import { setImmediate as afterPendingIo } from 'node:timers/promises';
import type { MetricUpdate } from '../workers/messages';

/**
 * Sends updates of custom metrics to the main front process. Those of one turn of the event loop share a message, so that
 * a busy model does not hold up the connections that come over the same channel.
 */
export class MetricRelay {
  private batch?: { readonly updates: MetricUpdate[]; readonly values: Promise<number[]> };

  constructor(private readonly send: (updates: readonly MetricUpdate[]) => Promise<number[]>) {}

  /** Resolves with the metric's new value. */
  async apply(update: MetricUpdate): Promise<number> {
    this.batch ??= { updates: [], values: afterPendingIo().then(() => this.flush()) };
    const [index, { values }] = [this.batch.updates.push(update) - 1, this.batch];
    return (await values)[index] ?? Number.NaN;
  }

  private flush(): Promise<number[]> {
    const updates = this.batch?.updates ?? [];
    this.batch = undefined;
    // Only a damaged message from a worker can fail, and that must not end this process.
    return this.send(updates).catch(() => []);
  }
}
