import { binaryContentType } from '../../core/base/platform';
import type { ModelResponse } from '../tensors/inference';
import { classify } from './classification';
import { fitsInJson, writeJsonData } from './json-data';
import { formatOf, type OutputFormats } from './kserve-request';
import { writeParameters } from './parameters';

export interface EncodedBody {
  readonly contentType: string;
  readonly body: Buffer;
}

/** A model's response, with everything needed to encode it. It is plain data, so that a helper thread can do that. */
export interface ResponseData {
  readonly id?: string;
  /** The name that the caller knows the model by. */
  readonly modelName: string;
  readonly version: number;
  readonly isBatched: boolean;
  /** The class names of the outputs for which the caller asked for a classification. */
  readonly labels: readonly (readonly [output: string, labels: readonly string[]])[];
  readonly response: ModelResponse;
}

/**
 * Returns how many of a response's bytes must be formatted or ranked, which decides whether a helper thread does it.
 */
export function textBytesToEncode({ tensors }: ModelResponse, formats: OutputFormats): number {
  let size = 0;
  for (const { name, bytes } of tensors) {
    const { binary, topClasses } = formatOf(formats, name);
    if (!binary || topClasses) size += bytes.length;
  }
  return size;
}

/** Encodes a KServe v2 response. An all-JSON body stays a string, so that it can share one write with the headers. */
export function encodeResponse(
  { id, modelName, version, isBatched, labels, response }: ResponseData,
  formats: OutputFormats,
): { readonly contentType: string; readonly body: Buffer | string } {
  const binaries: Buffer[] = [];
  let outputs = '';
  for (const computed of response.tensors) {
    const { binary, topClasses } = formatOf(formats, computed.name);
    const tensor = topClasses
      ? classify(computed, topClasses, isBatched, labels.find(([name]) => name === computed.name)?.[1] ?? [])
      : computed;
    const isBinary = binary ?? !fitsInJson(tensor);
    if (isBinary) binaries.push(tensor.bytes);
    const content = isBinary
      ? `"parameters":{"binary_data_size":${tensor.bytes.length}}`
      : `"data":[${writeJsonData(tensor)}]`;
    outputs += `${outputs && ','}{"name":${JSON.stringify(tensor.name)},"datatype":"${tensor.datatype}","shape":[${tensor.shape.join()}],${content}}`;
  }

  const members = response.parameters ? writeParameters(response.parameters).join() : '';
  const head = `${id ? `"id":${JSON.stringify(id)},` : ''}"model_name":${JSON.stringify(modelName)},"model_version":"${version}"`;
  const text = `{${head}${members && `,"parameters":{${members}}`},"outputs":[${outputs}]}`;
  if (!binaries.some((bytes) => bytes.length > 0)) return { contentType: 'application/json', body: text };
  const json = Buffer.from(text);
  return { contentType: binaryContentType(json.length), body: Buffer.concat([json, ...binaries]) };
}
