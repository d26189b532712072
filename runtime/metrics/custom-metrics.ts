import type { MetricUpdate } from '../workers/messages';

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

  /** Applies an update from a worker, and returns the series' new value. */
  apply(update: MetricUpdate, archive?: string): number {
    const family = this.families.get(update.family.name) ?? { ...update.family, series: new Map<string, Series>() };
    this.families.set(family.name, family);
    const labels = Object.entries(archive === undefined ? update.labels : { ...update.labels, archive })
      .map(([name, value]) => `${name}="${escapeText(value).replaceAll('"', '\\"')}"`)
      .sort();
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

  forget(archive: string): void {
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
