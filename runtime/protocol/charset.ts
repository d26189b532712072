import { getBOMEncoding, normalizeEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { mediaTypeOf } from './content-type';

const CHARSET = /\s*;\s*charset="?([^;"\s]*)"?/i;
const UTF8 = new TextDecoder('utf-8', { fatal: true });
const TABULAR_OR_JSON = /^(application\/json(lines|s)?|(text\/)?(csv|libsvm)|text\/x-libsvm)$/;

/** The encoding that a content type declares, by its WHATWG name. It is UTF-8 where there is no charset. */
export function declaredEncoding(contentType: string): string {
  const charset = CHARSET.exec(contentType)?.[1];
  const encoding = charset ? normalizeEncoding(charset) : 'utf-8';
  // WHATWG maps the labels that it considers unsafe, such as iso-2022-kr, to an encoding that decodes nothing.
  if (encoding && encoding !== 'replacement') return encoding;
  throw new ServingError('MEDIA_TYPE_UNSUPPORTED', `the charset ${quote(charset ?? '')} is unknown; send UTF-8`);
}

/**
 * Decodes a body. As in WHATWG's "decode", a byte order mark overrides the charset. Invalid text is refused. A caller
 * leaves out the content type where the charset does not apply, as for the JSON in front of binary tensors.
 */
export function textOf(body: Buffer, contentType?: string): string {
  const encoding = getBOMEncoding(body) ?? declaredEncoding(contentType ?? '');
  try {
    return (encoding === 'utf-8' ? UTF8 : new TextDecoder(encoding, { fatal: true })).decode(body);
  } catch (error) {
    const orLabel = ", or name its encoding in the content type, as in '; charset=windows-1252'";
    const fix = `send UTF-8${contentType === undefined ? '' : orLabel}`;
    throw new ServingError('REQUEST_MALFORMED', `the body is not valid ${encoding.toUpperCase()}; ${fix}`, {
      cause: error,
    });
  }
}

/**
 * Gives a script JSON, CSV and libsvm as it expects them: UTF-8 with no byte order mark, under a content type that it
 * can compare with `==`. A body that already claims to be such is passed on as it came, since a script may take raw
 * bytes.
 */
export function asPlainUtf8(body: Buffer, contentType: string | undefined): { body: Buffer; contentType?: string } {
  if (!contentType || !TABULAR_OR_JSON.test(mediaTypeOf(contentType))) return { body, contentType };
  const isPlain = !getBOMEncoding(body) && declaredEncoding(contentType) === 'utf-8';
  return {
    body: isPlain ? body : Buffer.from(textOf(body, contentType)),
    contentType: contentType.replace(CHARSET, ''),
  };
}
