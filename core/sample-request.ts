// A request made up from what a model declares, for when nobody has given a real one.
import type { ArchiveDescription, ModelDescription } from './archive/description';
import { elementCount, wireShape } from './config/shapes';
import { type ModelConfig, stepsOf } from './config/types';

/** A grey PNG of one pixel. */
export const SAMPLE_IMAGE = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==',
  'base64',
);

export const SAMPLE_TEXT = 'a red fox';

export interface SampleInput {
  readonly name: string;
  /** As a request names it, such as FP32. */
  readonly datatype: string;
  readonly shape: readonly number[];
  readonly isImage: boolean;
}

/** One row of each required input, with 1 for any size that may vary. */
export function sampleInputs(archive: ArchiveDescription, model: ModelDescription, config: ModelConfig): SampleInput[] {
  return config.input
    .filter(({ optional }) => !optional)
    .map((input) => ({
      name: input.name,
      datatype: input.data_type === 'TYPE_STRING' ? 'BYTES' : input.data_type.slice('TYPE_'.length),
      shape: wireShape(config, input).map(Math.abs),
      isImage:
        takesImage(archive, model, input.name) && /STRING|UINT8/.test(input.data_type) && input.dims.length === 1,
    }));
}

function takesImage(archive: ArchiveDescription, model: ModelDescription, tensor: string): boolean {
  if (model.backend === 'smserve_image' || model.backend === 'dali') return true;
  return stepsOf(model.config).some((step) => {
    const target = archive.models.find(({ name }) => name === step.model_name);
    const names = Object.keys(step.input_map).filter((name) => step.input_map[name] === tensor);
    return target !== undefined && names.some((name) => takesImage(archive, target, name));
  });
}

function elementOf(datatype: string): string | number | boolean {
  return datatype === 'BYTES' ? SAMPLE_TEXT : datatype === 'BOOL' ? false : 0;
}

/** Undefined if an input is one that short JSON cannot carry. */
export function kserveSample(config: ModelConfig, inputs: readonly SampleInput[]): object | undefined {
  if (inputs.some(({ datatype, isImage }) => /^(FP|BF)16$/.test(datatype) || (isImage && datatype === 'UINT8')))
    return undefined;
  const tensors = inputs.map(({ name, datatype, shape, isImage }) => {
    const element = isImage ? SAMPLE_IMAGE.toString('base64') : elementOf(datatype);
    return { name, datatype, shape, data: new Array(elementCount(shape)).fill(element) };
  });
  return { inputs: tensors, parameters: sequenceOf(config) };
}

/** The parameters of a sequence of one request, for a model that needs them. */
export function sequenceOf(config: ModelConfig): object | undefined {
  return config.sequence_batching && { sequence_id: 1, sequence_start: true, sequence_end: true };
}

/** The default signature of a TensorFlow Serving archive, as inputs. Undefined if that has none. */
export function savedModelInputs({ handler }: ModelDescription, chosen: string | undefined): SampleInput[] | undefined {
  const name = chosen ?? handler?.savedModels?.map((each) => each.name).sort()[0];
  const newest = handler?.savedModels?.filter((each) => each.name === name).sort((a, b) => b.version - a.version)[0];
  return newest?.signature?.input.map(({ name, dataType, shape }) => ({
    name,
    datatype: dataType === 'TYPE_STRING' ? 'BYTES' : dataType.slice('TYPE_'.length),
    shape: shape.map(Math.abs),
    isImage: false,
  }));
}

export function tensorflowSample(inputs: readonly SampleInput[]): object {
  const nested = (shape: readonly number[], element: unknown): unknown =>
    shape.reduceRight((inner, size) => new Array(size).fill(inner), element);
  return {
    inputs: Object.fromEntries(inputs.map(({ name, datatype, shape }) => [name, nested(shape, elementOf(datatype))])),
  };
}
