// Each minute the runtime logs a record for every model that had requests, and the constructs can make metrics of it.

export const FIGURES_EVENT = 'figures';

/** The `archive` of a record, on an endpoint that has only one. */
export const LONE_ARCHIVE = 'default';

/** Each metric's field in the record. All are sums since the record before. */
export const FIGURES = {
  Requests: 'requests',
  Failures: 'failures',
  QueueMilliseconds: 'queueMs',
  ComputeMilliseconds: 'computeMs',
} as const;

export type Figures = Readonly<Record<(typeof FIGURES)[keyof typeof FIGURES], number>>;
