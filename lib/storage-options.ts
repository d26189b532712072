import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ITopic } from 'aws-cdk-lib/aws-sns';

/** Where an endpoint writes. */
export interface BucketLocation {
  /** The bucket. */
  readonly bucket: IBucket;

  /**
   * The folder in it.
   * @default - the endpoint's name
   */
  readonly prefix?: string;

  /**
   * The key that encrypts what is written.
   * @default - the bucket's own encryption
   */
  readonly encryptionKey?: IKey;
}

/**
 * Makes an endpoint asynchronous: it takes requests of up to 1 GB and an hour, and only through `InvokeEndpointAsync`.
 * It reads them from `input/` in the folder, and writes to `output/` and `failure/`.
 */
export interface AsyncInferenceOptions extends BucketLocation {
  /**
   * How many requests an instance is sent at once: 1 to 1,000.
   * @default - SageMaker's choice
   */
  readonly maxConcurrentRequests?: number;

  /**
   * The topic that hears of each answer.
   * @default - none
   */
  readonly successTopic?: ITopic;

  /**
   * The topic that hears of each failure.
   * @default - none
   */
  readonly errorTopic?: ITopic;
}

/** Where an asynchronous endpoint's requests and responses are. Each prefix ends in a slash. */
export interface AsyncLocations {
  /** The bucket. */
  readonly bucket: IBucket;

  /** Where callers put requests, which is the only place that the endpoint may read. */
  readonly inputPrefix: string;

  /** Where the endpoint writes responses. */
  readonly outputPrefix: string;

  /** Where the endpoint writes errors. */
  readonly failurePrefix: string;
}

/** Saves requests and answers in a bucket. */
export interface DataCaptureOptions extends BucketLocation {
  /**
   * The share of the requests that is saved, in whole percent.
   * @default 100
   */
  readonly percent?: number;

  /**
   * Whether requests are saved.
   * @default true
   */
  readonly requests?: boolean;

  /**
   * Whether answers are saved.
   * @default true
   */
  readonly answers?: boolean;
}
