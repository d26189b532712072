import type { EndpointBaseProps } from './endpoint-props';
import type { ModelSource } from './model-source';
import type { AsyncInferenceOptions, DataCaptureOptions } from './storage-options';

/** The props of the endpoints that serve one archive. */
export interface ArchiveEndpointProps extends EndpointBaseProps {
  /** The archive: one model, or a repository of several. */
  readonly model: ModelSource;

  /**
   * The model that answers. A caller can pick another with the custom attribute `model=NAME`.
   * @default - the one model of the archive that nothing else calls
   */
  readonly defaultModel?: string;

  /**
   * The models to load before the endpoint reports healthy, beside the default model and its ensemble steps. Any
   * other loads when it is first called.
   * @default - every model that the default model calls, directly or through others
   */
  readonly preloadModels?: string[];

  /**
   * Queues requests, and passes them and their answers through a bucket. Only such an endpoint can scale to zero.
   * @default - it answers in real time
   */
  readonly asyncInference?: AsyncInferenceOptions;

  /**
   * Saves requests and answers in a bucket.
   * @default - none are saved
   */
  readonly dataCapture?: DataCaptureOptions;
}
