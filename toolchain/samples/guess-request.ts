// Makes up the request that `check --run` and the smoke test send when the user has given no real one.

import { posix } from 'node:path';
import { binaryContentType, PLATFORM_PAYLOAD_BYTES } from '../../core/base/platform';
import { elementCount } from '../../core/config/shapes';
import type { ModelConfig } from '../../core/config/types';
import type { ModelFiles } from '../../core/files/model-files';
import type { FormatSettings } from '../../core/formats/registry';
import { handlerFormatOf } from '../../core/formats/registry';
import type { ArchiveDescription, ModelDescription } from '../../core/model/description';
import type { SampleInput } from '../../core/model/format';
import { SAMPLE_TEXT } from '../../core/model/sample-values';
import type { Settings } from '../../core/settings/settings';
import { SAMPLE_IMAGE, sampleInputs, sequenceOf } from './sample-request';

export interface Guess {
  readonly contentType: string;
  readonly body: Buffer;
}

export interface GuessOptions extends Pick<Settings, 'inferenceType'>, Partial<FormatSettings> {
  /** The result of `readWarmUpData`. */
  readonly warmUpData?: Readonly<Record<string, string>>;
}

/** The files of each model's first warm-up sample, in base64 by their paths. */
export function readWarmUpData(files: ModelFiles, { models }: ArchiveDescription): Record<string, string> {
  const paths = models.flatMap((model) =>
    Object.values(model.config.model_warmup[0]?.inputs ?? {}).flatMap(({ input_data_file: file }) =>
      file ? warmUpPath(model, file) : [],
    ),
  );
  const fitting = paths.filter(
    (path) => files.has(path) && !files.isDirectory(path) && files.sizeOf(path) < PLATFORM_PAYLOAD_BYTES,
  );
  return Object.fromEntries(fitting.map((path) => [path, files.readBytes(path).toString('base64')]));
}

function warmUpPath({ directory }: ModelDescription, file: string): string {
  return posix.join(directory, 'warmup', file);
}

/** Returns undefined where the model's inputs are unknown, or would not fit in a request. */
export function guessRequest(
  archive: ArchiveDescription,
  entry: ModelDescription,
  config: ModelConfig,
  options: GuessOptions,
): Guess | undefined {
  if (config.model_transaction_policy?.decoupled || options.inferenceType !== 'infer') return undefined;
  const format = handlerFormatOf(entry);
  const sample = format?.sampleRequest(entry, options);
  const inputs = format ? sample?.inputs : sampleInputs(archive, entry, config);
  if (!inputs?.length || inputs.some(({ shape }) => elementCount(shape) > PLATFORM_PAYLOAD_BYTES)) return undefined;
  const guess = sample
    ? { contentType: sample.contentType, body: Buffer.from(sample.body()) }
    : binaryRequest(
        config,
        inputs.map((input) => warmUpTensor(input, entry, config, options) ?? madeUpTensor(input)),
      );
  return guess.body.length <= PLATFORM_PAYLOAD_BYTES ? guess : undefined;
}

interface Tensor extends Omit<SampleInput, 'isImage'> {
  readonly bytes: Buffer;
}

function numbersSize({ datatype, shape }: Omit<Tensor, 'bytes'>): number {
  return (elementCount(shape) * Number(/\d+/.exec(datatype)?.[0] ?? 8)) / 8;
}

function madeUpTensor({ name, datatype, shape, isImage }: SampleInput): Tensor {
  if (isImage && datatype === 'UINT8')
    return { name, datatype, shape: [...shape.slice(0, -1), SAMPLE_IMAGE.length], bytes: SAMPLE_IMAGE };
  if (datatype !== 'BYTES')
    return { name, datatype, shape, bytes: Buffer.alloc(numbersSize({ name, datatype, shape })) };
  const content = isImage ? SAMPLE_IMAGE : Buffer.from(SAMPLE_TEXT);
  const element = Buffer.concat([Buffer.from(Uint32Array.of(content.length).buffer), content]);
  return { name, datatype, shape, bytes: Buffer.alloc(element.length * elementCount(shape), element) };
}

/**
 * Builds an input from the config's warm-up sample, which has sizes, and perhaps values, that the model is known to
 * accept.
 */
function warmUpTensor(
  input: SampleInput,
  model: ModelDescription,
  config: ModelConfig,
  { warmUpData = {} }: GuessOptions,
): Tensor | undefined {
  const sample = config.model_warmup[0]?.inputs[input.name];
  if (!sample || sample.dims.some((size) => size < 0) || elementCount(sample.dims) > PLATFORM_PAYLOAD_BYTES)
    return undefined;
  const sized = madeUpTensor({
    ...input,
    isImage: false,
    shape: config.max_batch_size > 0 ? [1, ...sample.dims] : sample.dims,
  });
  const data = sample.input_data_file && warmUpData[warmUpPath(model, sample.input_data_file)];
  if (!data) return sized;
  // A file of numbers may be longer than the tensor, so it is cut to size.
  return {
    ...sized,
    bytes: Buffer.from(data, 'base64').subarray(0, input.datatype === 'BYTES' ? undefined : sized.bytes.length),
  };
}

/** Uses the binary tensor extension, because it carries every datatype in both directions. */
function binaryRequest(config: ModelConfig, tensors: readonly Tensor[]): Guess {
  const inputs = tensors.map(({ bytes, ...head }) => ({ ...head, parameters: { binary_data_size: bytes.length } }));
  const json = Buffer.from(JSON.stringify({ inputs, parameters: { binary_data_output: true, ...sequenceOf(config) } }));
  return {
    contentType: binaryContentType(json.length),
    body: Buffer.concat([json, ...tensors.map(({ bytes }) => bytes)]),
  };
}
