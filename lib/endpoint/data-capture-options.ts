import type { BucketLocation } from '../common/bucket-location';

/** Options for data capture, which saves requests and responses in a bucket. */
export interface DataCaptureOptions extends BucketLocation {
  /**
   * The percentage of requests that is saved, as a whole number.
   * @default 100
   */
  readonly percent?: number;

  /**
   * Whether requests are saved.
   * @default true
   */
  readonly requests?: boolean;

  /**
   * Whether responses are saved.
   * @default true
   */
  readonly answers?: boolean;
}
