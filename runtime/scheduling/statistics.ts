/** A number of events and the time that they took, as Triton reports them. */
class Duration {
  count = 0;
  ns = 0;

  add(milliseconds: number): void {
    this.count++;
    this.ns += Math.round(milliseconds * 1e6);
  }
}

/** A model's totals since it was loaded, which perf_analyzer reads. */
export class Statistics {
  executions = 0;
  private readonly queue = new Duration();
  private readonly compute = new Duration();
  private readonly success = new Duration();
  private readonly failure = new Duration();
  private rows = 0;
  private lastRequestAt = 0;

  /** Times a request of this many rows. It resolves with the milliseconds that it spent in a queue. */
  async measure(rows: number, request: () => Promise<number>): Promise<void> {
    const started = performance.now();
    this.lastRequestAt = Date.now();
    try {
      const queuedMs = await request();
      const totalMs = performance.now() - started;
      this.rows += rows;
      this.success.add(totalMs);
      // perf_analyzer finds the version that ran by this count, so it must rise for an ensemble too.
      this.queue.add(queuedMs);
      this.compute.add(Math.max(totalMs - queuedMs, 0));
    } catch (error) {
      this.failure.add(performance.now() - started);
      throw error;
    }
  }

  /** In the form of Triton's statistics extension. Moving tensors is not timed apart from computing. */
  report(): object {
    const untimed = { count: this.compute.count, ns: 0 };
    return {
      last_inference: this.lastRequestAt,
      inference_count: this.rows,
      execution_count: this.executions,
      inference_stats: {
        success: this.success,
        fail: this.failure,
        queue: this.queue,
        compute_input: untimed,
        compute_infer: this.compute,
        compute_output: untimed,
        cache_hit: new Duration(),
        cache_miss: new Duration(),
      },
      batch_stats: [],
    };
  }
}
