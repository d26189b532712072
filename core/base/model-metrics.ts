// Each minute the runtime logs a record for every model that had requests. The constructs turn these records into
// CloudWatch metrics with metric filters.

/** Deployed metric filters match this value, so it cannot change. */
export const METRICS_EVENT = 'figures';

/** The `archive` field of a record on an endpoint that has only one archive. */
export const LONE_ARCHIVE = 'default';

/** The record's field for each metric. Every value is a sum since the previous record. */
export const METRIC_FIELDS = {
  Requests: 'requests',
  Failures: 'failures',
  QueueMilliseconds: 'queueMs',
  ComputeMilliseconds: 'computeMs',
} as const;

export type ModelMetrics = Readonly<Record<(typeof METRIC_FIELDS)[keyof typeof METRIC_FIELDS], number>>;
