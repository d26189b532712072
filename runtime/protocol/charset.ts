import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { ServingError } from '../../core/base/errors';
import { decodeText, quote } from '../../core/base/text';
import { mediaTypeOf } from './content-type';

const CHARSET = /\s*;\s*charset="?([^;"\s]*)"?/i;
const TABULAR_OR_JSON = /^(application\/json(lines|s)?|text\/csv)$/;

/** A body's text. A byte order mark decides its encoding, then the content type's charset, and then it is UTF-8. */
export function textOf(body: Buffer, contentType: string): string {
  const [, charset = 'utf-8'] = CHARSET.exec(contentType) ?? [];
  if (/^utf-?8$/i.test(charset) || getBOMEncoding(body)) return decodeText(body);
  try {
    return new TextDecoder(charset).decode(body);
  } catch {
    throw new ServingError('MEDIA_TYPE_UNSUPPORTED', `the charset ${quote(charset)} is unknown; send UTF-8`);
  }
}

/** JSON and CSV as scripts expect them: UTF-8 with no byte order mark, under a type that they compare with `==`. */
export function asPlainUtf8(body: Buffer, contentType: string | undefined): { body: Buffer; contentType?: string } {
  if (!contentType || !TABULAR_OR_JSON.test(mediaTypeOf(contentType))) return { body, contentType };
  if (!CHARSET.test(contentType) && !getBOMEncoding(body)) return { body, contentType };
  return { body: Buffer.from(textOf(body, contentType)), contentType: contentType.replace(CHARSET, '') };
}
