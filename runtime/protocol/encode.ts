import { binaryContentType } from '../../core/platform';
import type { Model } from '../scheduling/model';
import type { Answer } from '../tensors/inference';
import { classify } from './classification';
import { fitsInJson, writeJsonData } from './json-data';
import type { DecodedRequest } from './kserve-request';
import { writeParameters } from './parameters';

export interface EncodedBody {
  readonly contentType: string;
  readonly body: Buffer;
}

/** Writes a KServe v2 response. `modelName` is the name that the caller knows the model by. */
export function encodeResponse(
  model: Pick<Model, 'config' | 'version' | 'labelsOf'>,
  modelName: string,
  { request, formatOf }: DecodedRequest,
  { tensors, parameters = {} }: Answer,
): EncodedBody {
  const binaries: Buffer[] = [];
  const outputs = tensors.map((computed) => {
    const { binary, topClasses } = formatOf(computed.name);
    const tensor = topClasses
      ? classify(computed, topClasses, model.config.max_batch_size > 0, model.labelsOf(computed.name))
      : computed;
    const head = `"name":${JSON.stringify(tensor.name)},"datatype":"${tensor.datatype}","shape":[${tensor.shape}]`;
    if (!(binary ?? !fitsInJson(tensor))) return `{${head},"data":[${writeJsonData(tensor)}]}`;
    binaries.push(tensor.bytes);
    return `{${head},"parameters":{"binary_data_size":${tensor.bytes.length}}}`;
  });

  const head = JSON.stringify({
    id: request.id || undefined,
    model_name: modelName,
    model_version: String(model.version),
  });
  const members = writeParameters(parameters);
  const json = Buffer.from(
    `${head.slice(0, -1)}${members.length > 0 ? `,"parameters":{${members}}` : ''},"outputs":[${outputs}]}`,
  );
  return binaries.some((bytes) => bytes.length > 0)
    ? { contentType: binaryContentType(json.length), body: Buffer.concat([json, ...binaries]) }
    : { contentType: 'application/json', body: json };
}
