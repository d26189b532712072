import { NPY_MEDIA_TYPE } from '../../core/base/content-type';
import { ServingError } from '../../core/base/errors';
import { quote, quoteAll } from '../../core/base/text';
import type { ModelConfig } from '../../core/config/types';
import type { RawTensor } from '../tensors/tensor';
import { readFileTensor, readNpyTensor, readRawTensor } from './bare-request';
import { textOf } from './charset';
import { jsonSizeOf, mediaTypeOf } from './content-type';
import { decodeJsonRequest, FAST_PATH_MIN_BYTES, scanJsonRequest } from './json-request';
import type { DecodedRequest } from './kserve-request';
import { isJsonRequest } from './text-body';

/**
 * Turns a body into a request for a model. As in Triton, a body of any type but the few named here is read as JSON:
 * AWS's own samples send JSON as `application/octet-stream`.
 */
export function decodeRequest(body: Buffer, contentType: string, config: ModelConfig): DecodedRequest {
  const jsonSize = jsonSizeOf(contentType, body.length);
  if (jsonSize === 0) return bareRequest(readRawTensor(body, config), true);
  if (jsonSize !== undefined) {
    const [json, binary] = [body.subarray(0, jsonSize), body.subarray(jsonSize)];
    return scanJsonRequest(json, '', config, binary) ?? decodeJsonRequest(textOf(json), config, binary);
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
  const decoded = mediaType === 'text/plain' ? undefined : scanJsonRequest(body, contentType, config);
  if (decoded) return decoded;
  const text = textOf(body, contentType);
  if (mediaType === 'text/plain' && !isJsonRequest(text, config)) {
    return bareRequest(readFileTensor(Buffer.from(text), mediaType, config));
  }
  try {
    return decodeJsonRequest(text, config);
  } catch (error) {
    if (/^\s*[{[]/.test(text) || mediaType === 'application/json') throw error;
    throw new ServingError(
      'REQUEST_MALFORMED',
      `a body of type ${quote(mediaType)} is read as JSON, and this one is not; send the inputs as JSON, or a bare input ` +
        `with the content type image/*, text/plain or ${NPY_MEDIA_TYPE}`,
      { cause: error },
    );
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
