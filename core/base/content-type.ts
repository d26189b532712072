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
  // AWS's Hugging Face container takes audio only under the names on its own list, which lacks audio/mp4 and audio/aac.
  [/^(52494646|52463634).{8}57415645/, 'audio/wav'],
  [/^664c6143[08]0/, 'audio/x-flac'],
  [/^(4944330[234]00|ff[ef][23]|fff[ab])/, 'audio/mpeg'],
  [/^4f67675300/, 'audio/ogg'],
  [/^00.{6}667479704d344[12]20/, 'audio/x-m4a'],
  [/^1a45dfa3/, 'audio/webm'],
  [/^2321414d52(2d5742)?0a/, 'audio/amr'],
  [/^(464f524d.{8}4149464[36]|fff[19])/, 'audio/x-audio'],
];

/** Guesses the content type of a request that is saved in a file, from its content and then from its name. */
export function contentTypeOfFile(file: string, content: Buffer): string | undefined {
  const start = content.toString('hex', 0, 12);
  const known = SIGNATURES.find(([signature]) => signature.test(start));
  if (known) return known[1];
  const extension = extname(file).toLowerCase();
  // Phones write M4A files with the signature of any MP4.
  if (extension === '.m4a') return 'audio/x-m4a';
  const looksLikeJson = /^\s*(\{|\[\s*[-\d"[{])/.test(decodeText(content.subarray(0, 256)));
  if (extension === '.json' || (extension !== '.txt' && looksLikeJson)) return 'application/json';
  if (extension === '.csv') return 'text/csv';
  return extension === '.txt' || isUtf8(content) ? 'text/plain' : undefined;
}
