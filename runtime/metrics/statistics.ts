/** A number of events and the time that they took, as Triton reports them. */
class Duration {
  count = 0;
  ns = 0;

  add(milliseconds: number): void {
    this.count++;
    this.ns += Math.round(milliseconds * 1e6);
  }
}

/** A model's totals since it was loaded, for perf_analyzer, Prometheus and the log. */
export class Statistics {
  readonly queue = new Duration();
  readonly compute = new Duration();
  readonly success = new Duration();
  readonly failure = new Duration();
  executions = 0;
  rows = 0;
  /** Returns the number of requests that are waiting for a worker. The model that owns the queue sets this. */
  countQueued = (): number => 0;
  loadSeconds = 0;
  private lastRequestAt?: number;

  /** Records a request that has just ended. The times come from `performance.now()`. */
  record(rows: number, arrivedAt: number, startedAt: number, hasFailed: boolean): void {
    const now = performance.now();
    this.lastRequestAt = arrivedAt;
    if (hasFailed) {
      this.failure.add(now - arrivedAt);
      return;
    }
    this.rows += rows;
    this.success.add(now - arrivedAt);
    // perf_analyzer finds the version that ran by this count, so it must rise for an ensemble too.
    this.queue.add(startedAt - arrivedAt);
    this.compute.add(now - startedAt);
  }

  /**
   * Returns the totals in the format of Triton's statistics extension. Input and output transfers are not timed
   * separately.
   */
  report(): object {
    const untimed = { count: this.compute.count, ns: 0 };
    return {
      last_inference: this.lastRequestAt === undefined ? 0 : Math.round(performance.timeOrigin + this.lastRequestAt),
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
