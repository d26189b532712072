import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { BucketLocation } from '../../common/bucket-location';

/**
 * Options for asynchronous inference. The endpoint then takes requests of up to 1 GB that may run for an hour, and only
 * through `InvokeEndpointAsync`. It reads them from `input/` in the folder, and writes to `output/` and `failure/`.
 */
export interface AsyncInferenceOptions extends BucketLocation {
  /**
   * The maximum number of concurrent requests for each instance: 1 to 1,000.
   * @default - SageMaker's choice
   */
  readonly maxConcurrentRequests?: number;

  /**
   * The SNS topic that is notified of each successful request.
   * @default - none
   */
  readonly successTopic?: ITopic;

  /**
   * The SNS topic that is notified of each failed request.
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
