import { binaryContentType } from '../../core/base/platform';
import type { Answer } from '../tensors/inference';
import { classify } from './classification';
import { fitsInJson, writeJsonData } from './json-data';
import { formatOf, type OutputFormats } from './kserve-request';
import { writeParameters } from './parameters';

export interface EncodedBody {
  readonly contentType: string;
  readonly body: Buffer;
}

/** An answer, with all that is needed to write it. It is plain data, so that another thread can. */
export interface Answered {
  readonly id?: string;
  /** The name that the caller knows the model by. */
  readonly modelName: string;
  readonly version: number;
  readonly hasRows: boolean;
  /** Of the outputs that are to be ranked. */
  readonly labels: readonly (readonly [output: string, labels: readonly string[]])[];
  readonly answer: Answer;
}

/** How many bytes of an answer must be read one by one to write it. */
export function writtenSizeOf({ tensors }: Answer, formats: OutputFormats): number {
  let size = 0;
  for (const { name, bytes } of tensors) {
    const { binary, topClasses } = formatOf(formats, name);
    if (!binary || topClasses) size += bytes.length;
  }
  return size;
}

/** Writes a KServe v2 response. One that is all JSON stays text, which leaves with the headers in one write. */
export function encodeResponse(
  { id, modelName, version, hasRows, labels, answer }: Answered,
  formats: OutputFormats,
): { readonly contentType: string; readonly body: Buffer | string } {
  const binaries: Buffer[] = [];
  let outputs = '';
  for (const computed of answer.tensors) {
    const { binary, topClasses } = formatOf(formats, computed.name);
    const tensor = topClasses
      ? classify(computed, topClasses, hasRows, labels.find(([name]) => name === computed.name)?.[1] ?? [])
      : computed;
    const isBinary = binary ?? !fitsInJson(tensor);
    if (isBinary) binaries.push(tensor.bytes);
    const content = isBinary
      ? `"parameters":{"binary_data_size":${tensor.bytes.length}}`
      : `"data":[${writeJsonData(tensor)}]`;
    outputs += `${outputs && ','}{"name":${JSON.stringify(tensor.name)},"datatype":"${tensor.datatype}","shape":[${tensor.shape.join()}],${content}}`;
  }

  const members = answer.parameters ? writeParameters(answer.parameters).join() : '';
  const head = `${id ? `"id":${JSON.stringify(id)},` : ''}"model_name":${JSON.stringify(modelName)},"model_version":"${version}"`;
  const text = `{${head}${members && `,"parameters":{${members}}`},"outputs":[${outputs}]}`;
  if (!binaries.some((bytes) => bytes.length > 0)) return { contentType: 'application/json', body: text };
  const json = Buffer.from(text);
  return { contentType: binaryContentType(json.length), body: Buffer.concat([json, ...binaries]) };
}
