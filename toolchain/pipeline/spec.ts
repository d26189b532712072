// A pipeline as the user described it. It is plain data, because it crosses to the process that packs models.

export interface PipelineSpec {
  readonly steps: readonly StepSpec[];
  /** The tensors of the response, each by its name there. */
  readonly outputs?: Readonly<Record<string, string>>;
}

export interface StepSpec {
  readonly kind: 'model' | 'script' | 'tokenizer' | 'image' | 'pooling' | 'topK';
  readonly name: string;
  /** The absolute path of what the step is made from: a model, a script, a tokenizer or a list of labels. */
  readonly path?: string;
  /** Where its inputs come from, for those that are not joined by name or by order. */
  readonly inputs?: Readonly<Record<string, string>>;
  readonly inputTypes?: Readonly<Record<string, string>>;
  readonly outputTypes?: Readonly<Record<string, string>>;
  readonly maxBatchSize?: number;
  /** The type of the body that a handler gets. */
  readonly contentType?: string;
  /** The further files that a script needs, relative to its folder. */
  readonly files?: readonly string[];
  /** The size of an image step's output. */
  readonly size?: { readonly height?: number; readonly width?: number };
  /** The config parameters of a built-in step. */
  readonly parameters?: Readonly<Record<string, string | number | boolean | undefined>>;
}

/** The name of the ensemble, which no step may have. */
export const PIPELINE_NAME = 'pipeline';
