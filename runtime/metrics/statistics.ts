const TIME_ORIGIN = performance.timeOrigin;

/** A number of events and the time that they took, as Triton reports them. */
class Duration {
  count = 0;
  ns = 0;

  add(milliseconds: number): void {
    this.count++;
    this.ns += Math.round(milliseconds * 1e6);
  }
}

const DURATIONS = ['queue', 'compute', 'success', 'failure'] as const;

/** A model's totals over some time, as they go from one process to another. */
export interface Counts {
  readonly durations: readonly (readonly [count: number, ns: number])[];
  readonly executions: number;
  readonly rows: number;
  /** The Unix time of the last request, in milliseconds, or 0 if there has been none. */
  readonly lastRequestTime: number;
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
  /** The number that wait for the model's copies in extra front processes. */
  queuedElsewhere = 0;
  loadSeconds = 0;
  private lastRequestTime = 0;

  /** Records a request that has just ended. The times come from `performance.now()`. */
  record(rows: number, arrivedAt: number, startedAt: number, hasFailed: boolean): void {
    const now = performance.now();
    this.lastRequestTime = TIME_ORIGIN + arrivedAt;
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

  /** Returns the totals, and starts them again from zero. */
  take(): Counts {
    const { executions, rows, lastRequestTime } = this;
    const durations = DURATIONS.map((name) => [this[name].count, this[name].ns] as const);
    for (const name of DURATIONS) Object.assign(this[name], { count: 0, ns: 0 });
    [this.executions, this.rows] = [0, 0];
    return { durations, executions, rows, lastRequestTime };
  }

  add({ durations, executions, rows, lastRequestTime }: Counts): void {
    for (const [index, name] of DURATIONS.entries()) {
      const [count, ns] = durations[index] ?? [0, 0];
      this[name].count += count;
      this[name].ns += ns;
    }
    this.executions += executions;
    this.rows += rows;
    this.lastRequestTime = Math.max(this.lastRequestTime, lastRequestTime);
  }

  /**
   * Returns the totals in the format of Triton's statistics extension. Input and output transfers are not timed
   * separately.
   */
  report(): object {
    const untimed = { count: this.compute.count, ns: 0 };
    return {
      last_inference: Math.round(this.lastRequestTime),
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
