import { posix } from 'node:path';
import { compareText } from '../../core/base/text';
import type { PackEntry } from '../../core/files/entries';

/** A new layout for an archive as it is packed. The user's own files are not changed. */
export interface Rearrangement {
  /**
   * Files and folders to move. The longest matching source wins, then the later one, and a file that none matches is
   * left out.
   */
  readonly moves: readonly (readonly [from: string, to: string])[];
  /** New files by their paths. Each replaces any file that a move puts there. */
  readonly written?: Readonly<Record<string, string | Buffer>>;
  readonly emptyFolders?: readonly string[];
}

export function movedPath(moves: Rearrangement['moves'], path: string): string | undefined {
  const [from, to] =
    moves
      .filter(([source]) => source === '' || path === source || path.startsWith(`${source}/`))
      .sort(([a], [b]) => a.length - b.length)
      .at(-1) ?? [];
  return from === undefined ? undefined : posix.join(to ?? '', path.slice(from.length).replace(/^\//, ''));
}

export function rearrange(
  entries: readonly PackEntry[],
  { moves, written = {}, emptyFolders = [] }: Rearrangement,
): PackEntry[] {
  const byPath = new Map<string, PackEntry>();
  for (const entry of entries.filter(({ path }) => !path.endsWith('/'))) {
    const path = movedPath(moves, entry.path);
    // A file that is already in the right place wins over one that is moved onto it.
    if (path !== undefined && (!byPath.has(path) || entry.path.endsWith(path))) byPath.set(path, { ...entry, path });
  }
  for (const [path, content] of Object.entries(written)) {
    const bytes = Buffer.from(content);
    byPath.set(path, { path, mode: 0o644, size: bytes.length, read: () => [bytes] });
  }
  for (const deepest of [...[...byPath.keys()].map((path) => posix.dirname(path)), ...emptyFolders]) {
    for (let folder = deepest; folder !== '.'; folder = posix.dirname(folder))
      byPath.set(`${folder}/`, { path: `${folder}/`, mode: 0o755, size: 0, read: () => [] });
  }
  return [...byPath.values()].sort((a, b) => compareText(a.path, b.path));
}
