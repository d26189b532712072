import { posix } from 'node:path';
import { failWith } from '../../core/base/findings';
import { compareText, quote } from '../../core/base/text';
import { type PackEntry, packEntries } from '../../core/files/entries';
import { ModelFiles } from '../../core/files/model-files';
import { requirementListsIn } from '../../core/python/needs';
import type { ReadArchive } from '../preflight/read-archive';

const USUAL_SCRIPT = 'inference.py';

/**
 * The entries of an archive that is whole by itself. Code that was kept apart goes into its `code` folder, over any file
 * of the same name, and its script is also what `inference.py` there runs.
 */
export function entriesWithCode({ files, description: { top, models } }: ReadArchive): PackEntry[] {
  if (!files.codeFolder) return packEntries(files);
  const folder = posix.join(top, 'code');
  const code = packEntries(new ModelFiles(files.codeFolder));
  const script = models.flatMap(({ handler }) =>
    handler?.script && posix.isAbsolute(handler.script) ? handler.script : [],
  )[0];
  const name = script && posix.relative(files.codeFolder, script);
  const chosen = code.find(({ path }) => path === name);
  if (name && name !== USUAL_SCRIPT && (name.includes('/') || code.some(({ path }) => path === USUAL_SCRIPT)))
    failWith(
      'HANDLER_INVALID',
      { file: script },
      `in a packed archive the script is ${folder}/${USUAL_SCRIPT}, and ${quote(name)} cannot take that place`,
      'move it there',
    );
  const added = [
    { path: '', mode: 0o755, size: 0, read: () => [] },
    ...code,
    ...(chosen ? [{ ...chosen, path: USUAL_SCRIPT }] : []),
  ].map((entry) => ({ ...entry, path: `${folder}/${entry.path}` }));
  const hasOwnList = requirementListsIn([files.codeFolder]).some((path) => files.has(path));
  const replaced = hasOwnList ? requirementListsIn([top]) : [];
  const kept = packEntries(files).filter(({ path }) => !replaced.includes(path));
  const byPath = new Map([...kept, ...added].map((entry) => [entry.path, entry]));
  return [...byPath.values()].sort((a, b) => compareText(a.path, b.path));
}
