/** Options that every step of a pipeline has. */
export interface StepOptions {
  /**
   * The step's name in messages, in metrics and in other steps' `inputs`.
   * @default - the name of its file or its kind, with a number if an earlier step has it
   */
  readonly name?: string;

  /**
   * Where each input comes from: `'STEP.OUTPUT'`, or the name of an earlier step's output. Any other name becomes an
   * input of the request.
   * @default - the latest tensor of the same name, or else the output of the step before
   */
  readonly inputs?: { [input: string]: string };
}

/** Options for a step whose tensors are read from its files. */
export interface FileStepOptions extends StepOptions {
  /**
   * The datatype and the whole shape of inputs that its files do not declare, as in `{ x: 'FP32[-1, 10]' }`. Text is
   * `BYTES`, and the shape may be left out.
   * @default - those in its files, or else those of the tensors that feed it
   */
  readonly inputTypes?: { [input: string]: string };

  /**
   * The same for its outputs.
   * @default - those in its files, or else those that later steps take
   */
  readonly outputTypes?: { [output: string]: string };

  /**
   * The most rows that it gets at once. More are split, so each row's result must depend on that row alone.
   * @default - 32 for a file with a dynamic batch axis, 1 for one that takes exactly one row, and no limit for a script
   */
  readonly maxBatchSize?: number;
}

/** Options for a step that is a model. */
export interface ModelStepOptions extends FileStepOptions {
  /**
   * For an archive of one of AWS's framework containers, the type of the body that its handler gets. `application/json`
   * and `text/csv` send all rows in one body. With any other, each row is a file, and is sent alone.
   * @default - what its script is seen to accept, or else what its container takes
   */
  readonly contentType?: string;
}

/** Options for a step that is your own code. */
export interface ScriptStepOptions extends FileStepOptions {
  /**
   * Further files and folders to pack with the script, relative to its folder.
   * @default - only those beside it that its code imports or names, and for Python `requirements.txt`
   */
  readonly files?: string[];
}

/** Options for the tokenizer step. */
export interface TokenizerStepOptions extends StepOptions {
  /**
   * The number of tokens to which a longer text, or pair of texts, is cut.
   * @default - the model's fixed length, or else the limit in `tokenizer.json`, or else 512
   */
  readonly maxLength?: number;
}

/** How an image of another shape is brought to the model's size. */
export enum ImageResize {
  /** Scales the width and the height separately. */
  STRETCH = 'stretch',
  /** Scales it to cover the size, and keeps the centre. */
  CROP = 'crop',
  /** Scales it to fit within the size, and fills the rest with black. */
  PAD = 'pad',
}

/** The filter with which an image is resized. */
export enum ImageInterpolation {
  /** Bilinear, which is torchvision's default. */
  LINEAR = 'linear',
  /** Bicubic, which timm and CLIP use. */
  CUBIC = 'cubic',
  /** Lanczos, with three lobes. */
  LANCZOS3 = 'lanczos3',
  /** The nearest pixel. */
  NEAREST = 'nearest',
}

/** Options for the image step. A pixel's value becomes `(pixel * scale - mean) / std`. */
export interface ImageStepOptions extends StepOptions {
  /**
   * The width of the result, in pixels.
   * @default - the one that the next step takes
   */
  readonly width?: number;

  /**
   * The height of the result, in pixels.
   * @default - the one that the next step takes
   */
  readonly height?: number;

  /**
   * How an image of another shape is brought to that size.
   * @default ImageResize.STRETCH
   */
  readonly resize?: ImageResize;

  /**
   * Resizes the shorter side to this length, and then crops the centre, as torchvision does.
   * @default - `resize` decides
   */
  readonly shorterSide?: number;

  /**
   * The filter for resizing.
   * @default ImageInterpolation.LINEAR
   */
  readonly interpolation?: ImageInterpolation;

  /**
   * The factor for each pixel, which is from 0 to 255.
   * @default - 1/255, and none for a model that takes UINT8
   */
  readonly scale?: number;

  /**
   * One number, or one for each channel.
   * @default [0]
   */
  readonly mean?: number[];

  /**
   * One number, or one for each channel.
   * @default [1]
   */
  readonly std?: number[];

  /**
   * Whether the channels are in OpenCV's order: blue, green, red.
   * @default false
   */
  readonly bgr?: boolean;
}

/** Options for a pooling step. */
export interface PoolingStepOptions extends StepOptions {
  /**
   * Whether each embedding is scaled to length 1, so that a dot product is the cosine similarity.
   * @default false
   */
  readonly normalize?: boolean;
}

/** Options for the top-k step. */
export interface TopKStepOptions extends StepOptions {
  /**
   * The number of scores to keep.
   * @default 5
   */
  readonly k?: number;

  /**
   * The path of the classes' names: a text file with one on each line, a JSON list, or a `config.json` with `id2label`.
   * @default - the texts that `inputs.labels` names, if any
   */
  readonly labels?: string;

  /**
   * Whether the scores are logits, to be turned into probabilities.
   * @default false
   */
  readonly softmax?: boolean;

  /**
   * Whether each row is a candidate with one score, as from a reranker, so that the best rows are kept.
   * @default - each row has a score for each class
   */
  readonly acrossRows?: boolean;
}

/** Options for a pipeline. */
export interface PipelineOptions {
  /**
   * The tensors of the response, by their names there, as in `{ vector: 'pooling.embedding' }`.
   * @default - the outputs of each step that feeds no other
   */
  readonly outputs?: { [name: string]: string };
}
