import { binaryContentType } from '../../core/base/platform';
import type { ModelResponse } from '../tensors/inference';
import { classify } from './classification';
import { fitsInJson } from './json-data';
import { formatOf, type OutputFormats } from './kserve-request';
import { writeParameters } from './parameters';
import { countLists, encodePlain } from './plain-response';
import { piecesOf, type ResponseBody, ResponseText, sizeOf } from './response-text';

export interface EncodedBody {
  readonly contentType: string;
  readonly body: Buffer;
}

export interface EncodedResponse {
  readonly contentType: string;
  readonly body: ResponseBody;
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
  for (const { name, shape, bytes } of tensors) {
    const { binary, topClasses } = formatOf(formats, name);
    if (!binary || topClasses) size += bytes.length;
    if (formats.isPlain) size += 2 * shape.length * countLists(shape);
  }
  return size;
}

/** Encodes a response in the form of its request, unless its JSON is larger than `maxJsonBytes`. */
export function encodeResponse(
  { id, modelName, version, isBatched, labels, response }: ResponseData,
  formats: OutputFormats,
  maxJsonBytes: number,
): EncodedResponse {
  if (formats.isPlain) return { contentType: 'application/json', body: encodePlain(response, id, maxJsonBytes) };
  const members = response.parameters ? writeParameters(response.parameters).join() : '';
  const head = `${id ? `"id":${JSON.stringify(id)},` : ''}"model_name":${JSON.stringify(modelName)},"model_version":"${version}"`;
  const text = new ResponseText(maxJsonBytes);
  text.add(`{${head}${members && `,"parameters":{${members}}`},"outputs":[`);

  const binaries: Buffer[] = [];
  let separator = '';
  for (const computed of response.tensors) {
    const { binary, topClasses } = formatOf(formats, computed.name);
    const tensor = topClasses
      ? classify(computed, topClasses, isBatched, labels.find(([name]) => name === computed.name)?.[1] ?? [])
      : computed;
    text.add(
      `${separator}{"name":${JSON.stringify(tensor.name)},"datatype":"${tensor.datatype}","shape":[${tensor.shape.join()}],`,
    );
    separator = ',';
    if (binary ?? !fitsInJson(tensor)) {
      binaries.push(tensor.bytes);
      text.add(`"parameters":{"binary_data_size":${tensor.bytes.length}}}`);
    } else {
      text.add('"data":[');
      text.addData(tensor);
      text.add(']}');
    }
  }
  text.add(']}');

  const json = text.finish();
  if (!binaries.some((bytes) => bytes.length > 0)) return { contentType: 'application/json', body: json };
  return { contentType: binaryContentType(sizeOf(json)), body: [...piecesOf(json), ...binaries] };
}
