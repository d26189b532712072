import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { ModelFiles } from '../../core/archive/files';
import { hashEntries, packEntries } from '../../core/packing/pack';
import { decodeText } from '../../core/text';
import { hashFile } from './hash-file';

/**
 * What a requirements file installs, as values to compare: its text, and the content of the files and folders beside
 * it that it names. Two archives may both list `./mylib` and mean different code.
 */
export async function identifyRequirements(file: string, seen = new Set<string>()): Promise<string[]> {
  if (seen.has(file)) return [];
  seen.add(file);
  const text = decodeText(readFileSync(file));
  const folder = dirname(file);
  // An editable install points back into the folder, so it serves that folder alone.
  const identity = /^\s*(-e|--editable)/m.test(text) ? [text, folder] : [text];

  for (const word of text.replace(/(^|\s)#.*/g, '').match(/[^\s=;[\]]+/g) ?? []) {
    const path = resolve(folder, word.replace(/^(file:(\/\/)?|-[rcef])/, '') || word);
    const stats = existsSync(path) ? statSync(path) : undefined;
    if (stats?.isDirectory()) identity.push(await hashEntries(packEntries(new ModelFiles(path))));
    else if (stats && /\.(txt|in)$/.test(path)) identity.push(...(await identifyRequirements(path, seen)));
    else if (stats?.isFile()) identity.push(await hashFile(path));
  }
  return identity;
}
