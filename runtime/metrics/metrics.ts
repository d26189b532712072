// Publishes the server's metrics: to Prometheus under Triton's names, and to CloudWatch as log records.
import { Counter, Gauge, type LabelValues, Registry } from 'prom-client';
import { LONE_ARCHIVE, METRICS_EVENT, type ModelMetrics } from '../../core/base/model-metrics';
import type { Logger } from '../base/logger';
import { type Memory, readGpuMemory } from '../base/memory';
import { CustomMetrics } from './custom-metrics';
import type { Statistics } from './statistics';

/** The part of a loaded model that its metrics are read from. */
interface MeasuredModel {
  readonly config: { readonly name: string };
  readonly version: number;
  readonly statistics: Statistics;
}

type MetricDefinition = readonly [name: string, help: string, read: (statistics: Statistics) => number];

const COUNTERS: readonly MetricDefinition[] = [
  ['nv_inference_request_success', 'Requests that succeeded', ({ success }) => success.count],
  ['nv_inference_request_failure', 'Requests that failed', ({ failure }) => failure.count],
  ['nv_inference_count', 'Rows that were computed', ({ rows }) => rows],
  ['nv_inference_exec_count', 'Batches that were run', ({ executions }) => executions],
  ['nv_inference_request_duration_us', 'Time from arrival to response', ({ success }) => success.ns / 1000],
  ['nv_inference_queue_duration_us', 'Time in the queue', ({ queue }) => queue.ns / 1000],
  ['nv_inference_compute_infer_duration_us', 'Time with a worker', ({ compute }) => compute.ns / 1000],
];

const GAUGES: readonly MetricDefinition[] = [
  [
    'nv_inference_pending_request_count',
    'Requests that wait for a worker',
    (each) => each.countQueued() + each.queuedElsewhere,
  ],
  ['nv_model_load_duration_secs', 'Time that the load took', ({ loadSeconds }) => loadSeconds],
];

const PROCESS_COUNTERS = ['restarts', 'droppedLines'] as const;

/** The series of the counters that every front process adds to. */
export type ProcessCounts = readonly {
  readonly counter: (typeof PROCESS_COUNTERS)[number];
  readonly labels: LabelValues<string>;
  readonly value: number;
}[];

const ZERO_TOTALS: ModelMetrics = { requests: 0, failures: 0, queueMs: 0, computeMs: 0 };

export class Metrics {
  /** The metrics that Python models define for themselves. */
  readonly custom = new CustomMetrics((message) => this.log.warn({ event: 'notice' }, message));
  private readonly registry = new Registry();
  // These have no archive label, because the number of archives, and so of series, would be unbounded.
  readonly loads = this.counter('smserve_archive_loads_total', 'Loads, by outcome: loaded, no_room or failed', [
    'outcome',
  ]);
  readonly evictions = this.counter('smserve_archive_evictions_total', 'Archives that the platform unloaded', []);
  readonly restarts = this.counter('smserve_worker_restarts_total', 'Workers that died', ['model']);
  readonly droppedLines = this.counter('smserve_log_lines_dropped_total', "Lines of workers' output not logged", []);
  private readonly models = new Map<MeasuredModel, { readonly archive?: string; logged: ModelMetrics }>();

  constructor(
    memory: Memory,
    gpus: number,
    private readonly log: Logger,
  ) {
    const [registers, labelNames] = [[this.registry], ['archive', 'model', 'version']];
    // Values are read from the models' statistics at scrape time, so that metrics add no work to a request.
    const fill = (metric: Counter | Gauge, read: MetricDefinition[2]) => {
      metric.reset();
      for (const [{ config, version, statistics }, { archive }] of this.models)
        metric.inc({ ...(archive && { archive }), model: config.name, version }, read(statistics));
    };
    for (const [name, help, read] of COUNTERS) {
      const counter: Counter = new Counter({ name, help, labelNames, registers, collect: () => fill(counter, read) });
    }
    for (const [name, help, read] of GAUGES) {
      const gauge: Gauge = new Gauge({ name, help, labelNames, registers, collect: () => fill(gauge, read) });
    }
    this.gauge('nv_cpu_memory_total_bytes', 'Memory that the server may use', (gauge) => gauge.set(memory.limitBytes));
    this.gauge('nv_cpu_memory_used_bytes', 'Memory that it uses', (gauge) => gauge.set(memory.usedBytes));
    for (const kind of gpus > 0 ? (['used', 'total'] as const) : []) {
      const collect = async (gauge: Gauge) => {
        for (const gpu of await readGpuMemory()) gauge.set({ gpu_uuid: gpu.uuid }, gpu[`${kind}Bytes`]);
      };
      this.gauge(`nv_gpu_memory_${kind}_bytes`, `GPU memory, ${kind}`, collect, ['gpu_uuid']);
    }
  }

  watch(model: MeasuredModel, archive?: string): void {
    this.models.set(model, { archive, logged: ZERO_TOTALS });
  }

  forget(model: MeasuredModel): void {
    this.logTotalsOf(model);
    this.models.delete(model);
  }

  async render(): Promise<string> {
    return `${await this.registry.metrics()}\n${this.custom.render()}`;
  }

  /** Returns this process's counts, and starts them again from zero. */
  async takeCounts(): Promise<ProcessCounts> {
    const taken = PROCESS_COUNTERS.map(async (counter) => {
      const reading = this[counter].get();
      this[counter].reset();
      return (await reading).values.map(({ labels, value }) => ({ counter, labels, value }));
    });
    return (await Promise.all(taken)).flat();
  }

  addCounts(counts: ProcessCounts): void {
    for (const { counter, labels, value } of counts) this[counter].inc(labels, value);
  }

  logTotals(): void {
    for (const model of this.models.keys()) this.logTotalsOf(model);
  }

  private logTotalsOf(model: MeasuredModel): void {
    const watched = this.models.get(model);
    const { success, failure, queue, compute } = model.statistics;
    const [queueMs, computeMs] = [Math.round(queue.ns / 1e6), Math.round(compute.ns / 1e6)];
    const totals: ModelMetrics = {
      requests: success.count + failure.count,
      failures: failure.count,
      queueMs,
      computeMs,
    };
    if (!watched || totals.requests === watched.logged.requests) return;
    const deltas = Object.entries(totals).map(([key, total]) => [
      key,
      total - watched.logged[key as keyof ModelMetrics],
    ]);
    watched.logged = totals;
    const record = { event: METRICS_EVENT, archive: watched.archive ?? LONE_ARCHIVE, model: model.config.name };
    this.log.info({ ...record, ...Object.fromEntries(deltas) }, 'metrics since the last record');
  }

  private counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  private gauge(
    name: string,
    help: string,
    collect: (gauge: Gauge) => Promise<void> | void,
    labelNames: string[] = [],
  ): void {
    const gauge: Gauge = new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect: () => collect(gauge),
    });
  }
}
