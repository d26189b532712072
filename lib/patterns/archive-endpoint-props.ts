import type { DataCaptureOptions } from '../endpoint/data-capture-options';
import type { AsyncInferenceOptions } from '../hosting/async/async-inference-options';
import type { EndpointBaseProps } from './endpoint-props';
import type { ArchiveOptions } from './shared-options';

/** The props of the endpoints that serve one archive on instances. */
export interface ArchiveEndpointProps extends EndpointBaseProps, ArchiveOptions {
  /**
   * Turns on asynchronous inference, which queues requests and passes them and their responses through a bucket. Such
   * an endpoint can scale to zero.
   * @default - real-time inference
   */
  readonly asyncInference?: AsyncInferenceOptions;

  /**
   * Turns on data capture, which saves requests and responses in a bucket.
   * @default - none are saved
   */
  readonly dataCapture?: DataCaptureOptions;
}
