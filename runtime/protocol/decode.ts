import { isUtf8 } from 'node:buffer';
import { NPY_MEDIA_TYPE } from '../../core/base/content-type';
import { ServingError } from '../../core/base/errors';
import { quote, quoteAll } from '../../core/base/text';
import type { ModelConfig } from '../../core/config/types';
import type { RawTensor } from '../tensors/tensor';
import { readFileTensor, readNpyTensor, readRawTensor } from './bare-request';
import { declaredEncoding, textOf } from './charset';
import { jsonSizeOf, mediaTypeOf } from './content-type';
import { ExtractedArrays } from './extracted-arrays';
import { type DecodedRequest, decodeKserveRequest } from './kserve-request';

/** Below this size, `JSON.parse` is as fast as the number scanner. */
const FAST_PATH_MIN_BYTES = 1024;

const NO_BYTES = Buffer.alloc(0);

/**
 * Turns a body into a request for a model. As in Triton, a body of any type but the few named here is read as JSON:
 * AWS's own samples send JSON as `application/octet-stream`.
 */
export function decodeRequest(body: Buffer, contentType: string, config: ModelConfig): DecodedRequest {
  const jsonSize = jsonSizeOf(contentType, body.length);
  if (jsonSize === 0) return bareRequest(readRawTensor(body, config), true);
  if (jsonSize !== undefined) {
    const [json, binary] = [body.subarray(0, jsonSize), body.subarray(jsonSize)];
    return tryFastPath(json, binary) ?? decodeKserveRequest(textOf(json), binary);
  }
  if (body.length === 0) {
    const inputs = quoteAll(config.input.map((input) => input.name));
    throw new ServingError('REQUEST_MALFORMED', `the body is empty; send the model's inputs: ${inputs}`);
  }

  const mediaType = mediaTypeOf(contentType);
  if (mediaType === NPY_MEDIA_TYPE) return bareRequest(readNpyTensor(body, config));
  if (mediaType.startsWith('image/') || mediaType === 'application/x-image') {
    return bareRequest(readFileTensor(body, mediaType, config));
  }
  const decoded = mediaType === 'text/plain' ? undefined : tryFastPath(body, NO_BYTES, contentType);
  if (decoded) return decoded;
  const text = textOf(body, contentType);
  // Many HTTP clients label any string as plain text, JSON included.
  if (mediaType === 'text/plain' && !(/^\s*\{/.test(text) && text.includes('"inputs"'))) {
    return bareRequest(readFileTensor(Buffer.from(text), mediaType, config));
  }
  try {
    return decodeKserveRequest(text, NO_BYTES);
  } catch (error) {
    if (/^\s*[{[]/.test(text) || mediaType === 'application/json') throw error;
    throw new ServingError(
      'REQUEST_MALFORMED',
      `a body of type ${quote(mediaType)} is read as JSON, and this one is not; send a KServe v2 request, or a bare input ` +
        `with the content type image/*, text/plain or ${NPY_MEDIA_TYPE}`,
      { cause: error },
    );
  }
}

/** Decodes with the number scanner. On any problem it returns undefined, and the general decoder reports the error. */
function tryFastPath(json: Buffer, binary: Buffer, contentType = ''): DecodedRequest | undefined {
  if (json.length < FAST_PATH_MIN_BYTES || !isUtf8(json)) return undefined;
  const extracted = new ExtractedArrays(json);
  if (extracted.isFullyRead) return undefined;
  try {
    if (declaredEncoding(contentType) !== 'utf-8') return undefined;
    const decoded = decodeKserveRequest(extracted.skeleton, binary, extracted);
    return extracted.isFullyRead ? decoded : undefined;
  } catch {
    return undefined;
  }
}

/** Returns how many of a body's bytes need parsing, which decides whether a helper thread does the work. */
export function textBytesToDecode(body: Buffer, contentType: string): number {
  if (body.length < FAST_PATH_MIN_BYTES) return body.length;
  const isBare = /^(image\/|application\/x-(image|npy)$)/.test(mediaTypeOf(contentType));
  return jsonSizeOf(contentType, body.length) ?? (isBare ? 0 : body.length);
}

function bareRequest(tensor: RawTensor, binary?: true): DecodedRequest {
  return { request: { tensors: [tensor], outputs: [], parameters: {} }, formats: { listed: [], others: { binary } } };
}
