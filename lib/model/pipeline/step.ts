import { resolve } from 'node:path';
import { Token } from 'aws-cdk-lib';
import { quote, suggest } from '../../../core/base/text';
import type { StepSpec } from '../../../toolchain/pipeline/spec';
import type {
  ImageStepOptions,
  ModelStepOptions,
  PoolingStepOptions,
  ScriptStepOptions,
  StepOptions,
  TokenizerStepOptions,
  TopKStepOptions,
} from './step-options';

const MODEL_OPTIONS = ['inputTypes', 'outputTypes', 'maxBatchSize'];

/** The options that are counts. */
const COUNTS = ['maxBatchSize', 'maxLength', 'k', 'width', 'height', 'shorterSide'];

/** One step of a pipeline, for `ModelSource.fromPipeline`. Paths are relative to the working directory. */
export class Step {
  /**
   * A model in any form that an endpoint serves: a file such as `model.onnx`, a folder, or an archive.
   */
  public static model(path: string, options: ModelStepOptions = {}): Step {
    check('model', options, [...MODEL_OPTIONS, 'contentType']);
    return new Step({ ...options, kind: 'model', path: pathOf('model', path) });
  }

  /**
   * Your own code: TypeScript or JavaScript that exports `defineStep({ run })`, or Python that defines `run`.
   *
   * @param path the script, or a folder that is packed whole
   */
  public static script(path: string, options: ScriptStepOptions = {}): Step {
    check('script', options, [...MODEL_OPTIONS, 'files']);
    return new Step({ ...options, kind: 'script', path: pathOf('script', path) });
  }

  /**
   * Turns `text` into `input_ids`, `attention_mask` and `token_type_ids`. Each row is one text or a pair. The second
   * texts may also come apart, as in `inputs: { text: 'query', text_pair: 'passages' }`.
   *
   * @param path a Hugging Face `tokenizer.json`, or its folder
   */
  public static tokenizer(path: string, options: TokenizerStepOptions = {}): Step {
    check('tokenizer', options, ['maxLength']);
    const { maxLength, ...common } = options;
    return new Step({
      ...common,
      kind: 'tokenizer',
      path: pathOf('tokenizer', path),
      parameters: { max_length: maxLength },
    });
  }

  /** Decodes `image`, a JPEG, PNG, WebP, GIF or TIFF file, into `pixels` of the size and layout that the next step takes. */
  public static image(options: ImageStepOptions = {}): Step {
    check('image', options, [
      'width',
      'height',
      'resize',
      'shorterSide',
      'interpolation',
      'scale',
      'mean',
      'std',
      'bgr',
    ]);
    const { width, height, resize, shorterSide, interpolation, scale, mean, std, bgr, ...common } = options;
    const parameters = {
      resize,
      shorter_side: shorterSide,
      interpolation,
      scale,
      mean: mean?.toString(),
      std: std?.toString(),
      channel_order: bgr ? 'BGR' : undefined,
    };
    return new Step({ ...common, kind: 'image', size: { width, height }, parameters });
  }

  /** Averages a text's token embeddings, without those of padding, into one `embedding`. */
  public static meanPooling(options: PoolingStepOptions = {}): Step {
    return Step.pooling('mean', options);
  }

  /** Takes the embedding of a text's first token as its `embedding`, as BGE's models need. */
  public static clsPooling(options: PoolingStepOptions = {}): Step {
    return Step.pooling('cls', options);
  }

  /** Keeps the highest `scores`, best first, and gives their `indices` and `labels`. */
  public static topK(options: TopKStepOptions = {}): Step {
    check('topK', options, ['k', 'labels', 'softmax', 'acrossRows']);
    const { k, labels, softmax, acrossRows, ...common } = options;
    const path = labels === undefined ? undefined : pathOf('topK', labels);
    return new Step({ ...common, kind: 'topK', path, parameters: { k, softmax, across_rows: acrossRows } });
  }

  private static pooling(mode: string, options: PoolingStepOptions): Step {
    check(`${mode}Pooling`, options, ['normalize']);
    const { normalize, ...common } = options;
    return new Step({ ...common, kind: 'pooling', parameters: { mode, normalize } });
  }

  private constructor(private readonly spec: Omit<StepSpec, 'name'> & StepOptions) {}

  /** @internal */
  public get _spec(): Omit<StepSpec, 'name'> & StepOptions {
    return this.spec;
  }
}

function pathOf(method: string, path: string): string {
  if (typeof path !== 'string' || !path || Token.isUnresolved(path) || path.startsWith('s3://'))
    throw new Error(`Step.${method} needs the path of a file or folder on this machine, known at synthesis`);
  return resolve(path);
}

/** A JavaScript caller has no compiler, and an option that is dropped would change the model's answers in silence. */
function check(method: string, options: StepOptions, own: readonly string[]): void {
  const known = ['name', 'inputs', ...own];
  if (Token.isUnresolved(JSON.stringify(options)))
    throw new Error(`the options of Step.${method} are packed with the model, so they must be known at synthesis`);
  for (const [key, value] of Object.entries(options).filter(([, each]) => each !== undefined)) {
    if (!known.includes(key)) throw new Error(`Step.${method} has no option ${quote(key)}; ${suggest(key, known)}`);
    if (COUNTS.includes(key) && !(Number.isInteger(value) && value > 0 && value < 2 ** 31))
      throw new Error(`${key} of Step.${method} is ${value}; give a whole number above 0`);
  }
}
