import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';

const BINARY_MEDIA_TYPE = 'application/vnd.sagemaker-triton.binary+json';

export const NPY_MEDIA_TYPE = 'application/x-npy';

/** Clients find the size by cutting off a fixed prefix, so nothing may be added to this. */
export function binaryContentType(jsonSize: number): string {
  return `${BINARY_MEDIA_TYPE};json-header-size=${jsonSize}`;
}

export function mediaTypeOf(contentType: string): string {
  return (contentType.split(';', 1)[0] ?? '').trim().toLowerCase();
}

/** How many bytes of a binary+json body are JSON, or undefined for another content type. */
export function jsonSizeOf(contentType: string, bodySize: number): number | undefined {
  if (mediaTypeOf(contentType) !== BINARY_MEDIA_TYPE) return undefined;
  return checkedJsonSize(/;\s*json-header-size=([^;]*)/i.exec(contentType)?.[1] ?? '', bodySize, 'json-header-size');
}

export function checkedJsonSize(text: string, bodySize: number, label: string): number {
  if (!/^\d+$/.test(text.trim()) || Number(text) > bodySize) {
    throw new ServingError(
      'REQUEST_MALFORMED',
      `${label} must be the number of JSON bytes that lead the body, from 0 to ${bodySize}, got ${quote(text)}`,
    );
  }
  return Number(text);
}
