import type { DataCaptureOptions } from '../endpoint/data-capture-options';
import type { AsyncInferenceOptions } from '../hosting/async/async-inference-options';
import type { ModelSource } from '../model/archives/model-source';
import type { EndpointBaseProps } from './endpoint-props';

/** The props of the endpoints that serve one archive. */
export interface ArchiveEndpointProps extends EndpointBaseProps {
  /**
   * The archive: one model, or a repository of several.
   * @default - none, which only `Runtime.fromContainer` and the variable `HF_MODEL_ID` allow
   */
  readonly model?: ModelSource;

  /**
   * The model that handles requests. A caller can pick another with the custom attribute `model=NAME`.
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
   * Turns on asynchronous inference, which queues requests and passes them and their responses through a bucket. Only
   * such an endpoint can scale to zero.
   * @default - real-time inference
   */
  readonly asyncInference?: AsyncInferenceOptions;

  /**
   * Turns on data capture, which saves requests and responses in a bucket.
   * @default - none are saved
   */
  readonly dataCapture?: DataCaptureOptions;
}
