// Decodes a body of JSON in either of its forms: a KServe request, or plain JSON keyed by input name.
import { isUtf8 } from 'node:buffer';
import { ServingError } from '../../core/base/errors';
import { quoteAll } from '../../core/base/text';
import type { ModelConfig } from '../../core/config/types';
import { declaredEncoding } from './charset';
import { ExtractedArrays } from './extracted-arrays';
import { isObject, mentionsExactNumbers, parseJson, topLevelKeys } from './json';
import { type DecodedRequest, readKserveRequest } from './kserve-request';
import { isPlainRequest, readPlainRequest } from './plain-request';

/** Below this size, `JSON.parse` is as fast as the number scanner. */
export const FAST_PATH_MIN_BYTES = 1024;

const NO_BYTES = Buffer.alloc(0);

/** `binary` is given for the JSON in front of binary tensors, which can only be a KServe request. */
export function decodeJsonRequest(
  text: string,
  config: ModelConfig,
  binary?: Buffer,
  extracted?: ExtractedArrays,
): DecodedRequest {
  if (binary) return readKserveRequest(parseJson(text), binary, extracted);
  const takesLongs = config.input.some(({ data_type }) => data_type.endsWith('INT64'));
  const body = parseJson(text, takesLongs || mentionsExactNumbers(text));
  if (isObject(body) && isPlainRequest(body, config))
    return readPlainRequest(body, topLevelKeys(text), config, extracted);
  try {
    return readKserveRequest(body, NO_BYTES, extracted);
  } catch (error) {
    const listsTensors =
      isObject(body) && Array.isArray(body.inputs) && (body.inputs.length === 0 || isObject(body.inputs[0]));
    if (listsTensors || !(error instanceof ServingError)) throw error;
    const names = quoteAll(config.input.map(({ name }) => name));
    throw new ServingError(error.code, `${error.message}; or send an object with the model's inputs as keys: ${names}`);
  }
}

/** Decodes with the number scanner. On any problem it returns undefined, and the general decoder reports the error. */
export function scanJsonRequest(
  json: Buffer,
  contentType: string,
  config: ModelConfig,
  binary?: Buffer,
): DecodedRequest | undefined {
  if (json.length < FAST_PATH_MIN_BYTES || !isUtf8(json)) return undefined;
  const decodeExtracting = (keys: readonly string[]) => {
    const extracted = new ExtractedArrays(json, keys);
    if (extracted.isFullyRead) return undefined;
    try {
      if (declaredEncoding(contentType) !== 'utf-8') return undefined;
      const decoded = decodeJsonRequest(extracted.skeleton, config, binary, extracted);
      return extracted.isFullyRead ? decoded : undefined;
    } catch {
      return undefined;
    }
  };
  // KServe has its numbers under "data", and plain JSON under the inputs' names.
  if (json.includes('"datatype"')) return decodeExtracting(['data']);
  return decodeExtracting(config.input.flatMap(({ name, data_type }) => (data_type === 'TYPE_STRING' ? [] : name)));
}
