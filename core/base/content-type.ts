import { isUtf8 } from 'node:buffer';
import { extname } from 'node:path';
import { decodeText } from './text';

export const NPY_MEDIA_TYPE = 'application/x-npy';

const SIGNATURES: readonly [RegExp, string][] = [
  [/^934e554d5059/, NPY_MEDIA_TYPE],
  [/^89504e47/, 'image/png'],
  [/^ffd8ff/, 'image/jpeg'],
  [/^474946383[79]61/, 'image/gif'],
  [/^52494646.{8}57454250/, 'image/webp'],
  [/^(49492a00|4d4d002a)/, 'image/tiff'],
];

/** Guesses the content type of a request that is saved in a file, from its content and then from its name. */
export function contentTypeOfFile(file: string, content: Buffer): string | undefined {
  const start = content.toString('hex', 0, 12);
  const known = SIGNATURES.find(([signature]) => signature.test(start));
  if (known) return known[1];
  const extension = extname(file).toLowerCase();
  const looksLikeJson = /^\s*(\{|\[\s*[-\d"[{])/.test(decodeText(content.subarray(0, 256)));
  if (extension === '.json' || (extension !== '.txt' && looksLikeJson)) return 'application/json';
  if (extension === '.csv') return 'text/csv';
  return extension === '.txt' || isUtf8(content) ? 'text/plain' : undefined;
}
