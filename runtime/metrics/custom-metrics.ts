import { quote } from '../../core/base/text';
import type { MetricUpdate } from '../workers/messages';

/** A label that differs for every request would otherwise fill the front process's memory. */
const MAX_SERIES_PER_ARCHIVE = 10_000;

interface Series {
  readonly archive?: string;
  readonly labels: readonly string[];
  readonly buckets: readonly { readonly limit: number; count: number }[];
  /** The current value, or for a histogram the sum of its observations. */
  value: number;
}

/**
 * The metrics that Python models define. They are kept here so that all workers of a model add to the same values.
 * Each series may have its own label names and buckets, which is why a Prometheus client library does not fit.
 */
export class CustomMetrics {
  private readonly families = new Map<string, MetricUpdate['family'] & { series: Map<string, Series> }>();
  /** The number of updates that asked for a new series, by archive. */
  private readonly created = new Map<string | undefined, number>();

  constructor(private readonly warn: (message: string) => void) {}

  /** Applies an update from a worker, and returns the series' new value. */
  apply(update: MetricUpdate, archive?: string): number {
    const family = this.families.get(update.family.name) ?? { ...update.family, series: new Map<string, Series>() };
    const labels = Object.entries(archive === undefined ? update.labels : { ...update.labels, archive })
      .map(([name, value]) => `${name}="${escapeText(value).replaceAll('"', '\\"')}"`)
      .sort();
    if (!family.series.has(labels.join()) && !this.admitSeries(family.name, archive)) return Number.NaN;
    this.families.set(family.name, family);
    const limits = family.type === 'histogram' ? [...update.buckets, Number.POSITIVE_INFINITY] : [];
    const series = family.series.get(labels.join()) ?? {
      archive,
      labels,
      buckets: limits.map((limit) => ({ limit, count: 0 })),
      value: 0,
    };
    family.series.set(labels.join(), series);

    const value = Number(update.value);
    if (update.action === 'set') series.value = value;
    if (update.action === 'add' || update.action === 'observe') series.value += value;
    if (update.action === 'observe')
      for (const bucket of series.buckets) bucket.count += Number(!(value > bucket.limit));
    return series.value;
  }

  private admitSeries(family: string, archive?: string): boolean {
    const count = (this.created.get(archive) ?? 0) + 1;
    this.created.set(archive, count);
    if (count === MAX_SERIES_PER_ARCHIVE + 1) {
      const subject = archive === undefined ? 'the archive' : quote(archive);
      this.warn(
        `${subject} has ${MAX_SERIES_PER_ARCHIVE} series of custom metrics, so new ones, as of ${quote(family)}, are not kept; use labels that have few values`,
      );
    }
    return count <= MAX_SERIES_PER_ARCHIVE;
  }

  forget(archive: string): void {
    this.created.delete(archive);
    for (const [name, { series }] of this.families) {
      for (const [key, each] of series) if (each.archive === archive) series.delete(key);
      if (series.size === 0) this.families.delete(name);
    }
  }

  /** Renders every series in Prometheus's text format. */
  render(): string {
    const lines = [...this.families.values()].flatMap(({ name, description, type, series }) => [
      `# HELP ${name} ${escapeText(description)}`,
      `# TYPE ${name} ${type}`,
      ...[...series.values()].flatMap(({ labels, buckets, value }) =>
        type === 'histogram'
          ? [
              ...buckets.map(({ limit, count }) =>
                sample(`${name}_bucket`, [...labels, `le="${formatNumber(limit)}"`], count),
              ),
              sample(`${name}_sum`, labels, value),
              sample(`${name}_count`, labels, buckets.at(-1)?.count ?? 0),
            ]
          : [sample(name, labels, value)],
      ),
    ]);
    return lines.map((line) => `${line}\n`).join('');
  }
}

function sample(name: string, labels: readonly string[], value: number): string {
  return `${name}${labels.length > 0 ? `{${labels}}` : ''} ${formatNumber(value)}`;
}

function formatNumber(value: number): string {
  return String(value)
    .replace(/^Infinity/, '+Inf')
    .replace('Infinity', 'Inf');
}

function escapeText(text: string): string {
  return text.replaceAll('\\', '\\\\').replaceAll('\n', '\\n');
}
