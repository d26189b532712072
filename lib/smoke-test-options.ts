import type { Schedule } from 'aws-cdk-lib/aws-events';

/** A real request, which must get a successful answer. Give either `body` or `file`. All values must be known at synthesis. */
export interface SampleRequest {
  /**
   * The request, as text.
   * @default - the content of `file`
   */
  readonly body?: string;

  /**
   * The path of a file that holds the request: JSON, `.npy`, text or an image.
   * @default - the request is `body`
   */
  readonly file?: string;

  /**
   * The request's content type.
   * @default - what its content suggests
   */
  readonly contentType?: string;

  /**
   * The content type to ask for.
   * @default - the model's choice
   */
  readonly accept?: string;

  /**
   * The request's custom attributes, such as `model=NAME`.
   * @default - none
   */
  readonly customAttributes?: string;

  /**
   * The archive that it is for, on a multi-model endpoint.
   * @default - every tested archive that has no sample of its own
   */
  readonly targetModel?: string;

  /**
   * JSON whose every field the answer must have, or other text that must occur in the answer.
   * @default - any successful answer passes
   */
  readonly expectedAnswer?: string;

  /**
   * How far a number may be from the expected one: this share of it, or this much for numbers below 1.
   * @default 0.001
   */
  readonly tolerance?: number;
}

/** The test that runs after every change of model, image or settings. */
export interface SmokeTestOptions {
  /**
   * Whether it runs.
   * @default true
   */
  readonly enabled?: boolean;

  /**
   * The requests to send.
   * @default - one that is made up, which fails only if the model does not load or nothing answers
   */
  readonly samples?: SampleRequest[];

  /**
   * How many archives of a multi-model endpoint are tested, in the order of their names. Those that a sample or
   * `preloadModels` names are tested as well.
   * @default 10
   */
  readonly maxTargetModels?: number;

  /**
   * When to repeat it as a canary, whose failure sets off an alarm.
   * @default - only after a change
   */
  readonly schedule?: Schedule;
}
