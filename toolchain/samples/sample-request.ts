// Makes up the inputs of a request from a model's config, for when the user has given no real one.

import { elementCount, wireShape } from '../../core/config/shapes';
import { type ModelConfig, stepsOf } from '../../core/config/types';
import { tensorFormatOf } from '../../core/formats/registry';
import type { ArchiveDescription, ModelDescription } from '../../core/model/description';
import type { SampleInput } from '../../core/model/format';
import { requestDatatype, sampleElement } from '../../core/model/sample-values';

/** A grey PNG of one pixel. */
export const SAMPLE_IMAGE = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==',
  'base64',
);

/** Describes one row of each required input, with 1 for each dynamic dimension. */
export function sampleInputs(archive: ArchiveDescription, model: ModelDescription, config: ModelConfig): SampleInput[] {
  return config.input
    .filter(({ optional }) => !optional)
    .map((input) => ({
      name: input.name,
      datatype: requestDatatype(input.data_type),
      shape: wireShape(config, input).map(Math.abs),
      isImage:
        takesImage(archive, model, input.name) && /STRING|UINT8/.test(input.data_type) && input.dims.length === 1,
    }));
}

function takesImage(archive: ArchiveDescription, model: ModelDescription, tensor: string): boolean {
  if (tensorFormatOf(model)?.sampleInput === 'image') return true;
  return stepsOf(model.config).some((step) => {
    const target = archive.models.find(({ name }) => name === step.model_name);
    const names = Object.keys(step.input_map).filter((name) => step.input_map[name] === tensor);
    return target !== undefined && names.some((name) => takesImage(archive, target, name));
  });
}

/** Writes a KServe v2 request as JSON. Returns undefined if an input is one that short JSON cannot carry. */
export function kserveSample(config: ModelConfig, inputs: readonly SampleInput[]): object | undefined {
  if (inputs.some(({ datatype, isImage }) => /^(FP|BF)16$/.test(datatype) || (isImage && datatype === 'UINT8')))
    return undefined;
  const tensors = inputs.map(({ name, datatype, shape, isImage }) => {
    const element = isImage ? SAMPLE_IMAGE.toString('base64') : sampleElement(datatype);
    return { name, datatype, shape, data: new Array(elementCount(shape)).fill(element) };
  });
  return { inputs: tensors, parameters: sequenceOf(config) };
}

/** The parameters of a sequence of one request, for a model that needs them. */
export function sequenceOf(config: ModelConfig): object | undefined {
  return config.sequence_batching && { sequence_id: 1, sequence_start: true, sequence_end: true };
}
