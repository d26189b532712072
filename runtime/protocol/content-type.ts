import { ServingError } from '../../core/base/errors';
import { BINARY_MEDIA_TYPE } from '../../core/base/platform';
import { quote } from '../../core/base/text';

export function mediaTypeOf(contentType: string): string {
  const end = contentType.indexOf(';');
  return (end < 0 ? contentType : contentType.slice(0, end)).trim().toLowerCase();
}

/** Returns the size of the JSON that starts a binary+json body, or undefined for any other content type. */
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
