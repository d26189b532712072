import { closeSync, createReadStream, statSync, writeFileSync } from 'node:fs';
import { Parser, type ReadEntry } from 'tar';
import { messageOf } from '../base/errors';
import { quote } from '../base/text';
import { Destination } from './destination';
import { leavesFolder, UnpackBudget, type UnpackContext } from './unpack-limits';

/** A tar up to this size is listed before it is unpacked, so that a decompression bomb is refused before any write. */
const LIST_FIRST_BYTES = 16 * 2 ** 20;

/** What a chunk holds is written without a pause, and that can be thousands of files. */
const CHUNK_BYTES = 2 ** 16;

/** Unpacks a tar, and returns whether its entries' names begin with `./`. */
export async function untar(file: string, directory: string, context: UnpackContext): Promise<boolean> {
  if (statSync(file).size <= LIST_FIRST_BYTES) await readEntries(file, context, () => undefined);
  const destination = new Destination(directory);
  let [hasPrefixes, files, bytes] = [false, 0, 0];
  const onBytes = (count: number) => {
    bytes += count;
    context.listener?.(files, bytes);
  };
  await readEntries(
    file,
    context,
    (entry) => {
      hasPrefixes ||= entry.path.startsWith('./');
      if (entry.type !== 'Directory') context.listener?.(++files, bytes);
      return create(entry, destination);
    },
    onBytes,
  );
  destination.finish();
  return hasPrefixes;
}

/** Returns a descriptor for an entry that has content. */
function create({ type, path, mode = 0, linkpath = '' }: ReadEntry, destination: Destination): number | undefined {
  if (type === 'File' || type === 'OldFile' || type === 'ContiguousFile') return destination.addFile(path, mode);
  if (type === 'Directory' || type === 'GNUDumpDir') destination.addFolder(path);
  else if (type === 'SymbolicLink') destination.addLink(path, linkpath);
  else if (type !== 'Link') throw new Error('it is not a file, a folder or a link; pack it again without that');
  else if (leavesFolder(linkpath))
    throw new Error('it links to a file outside; pack it again with tar --hard-dereference');
  else destination.addHardLink(path, linkpath);
  return undefined;
}

/** Reads a tar within its budget, and writes each entry's content to the descriptor that `open` gives for it, if any. */
async function readEntries(
  file: string,
  { scratch }: UnpackContext,
  open: (entry: ReadEntry) => number | undefined,
  onBytes?: (count: number) => void,
): Promise<void> {
  const budget = new UnpackBudget(file, scratch);
  let descriptor: number | undefined;
  const close = () => {
    const last = descriptor;
    descriptor = undefined;
    if (last !== undefined) closeSync(last);
  };
  const naming = <T>({ path }: ReadEntry, act: () => T): T => {
    try {
      return act();
    } catch (error) {
      throw new Error(`entry ${quote(path)}: ${messageOf(error)}`, { cause: error });
    }
  };
  // The parser calls all of these from within `write`, so what they throw ends the loop below.
  const parser = new Parser({
    strict: true,
    // The library's limit on the compression ratio is off, because `UnpackBudget` has a limit with a clearer message.
    maxDecompressionRatio: Number.POSITIVE_INFINITY,
    onReadEntry(entry) {
      close();
      budget.admit(entry.path, entry.size);
      descriptor = naming(entry, () => open(entry));
      entry.on('data', (chunk) => {
        naming(entry, () => descriptor === undefined || writeFileSync(descriptor, chunk));
        onBytes?.(chunk.length);
      });
    },
  });
  // A tar that stops between two entries reads as a whole one, but for the empty blocks that mark its end.
  let hasEnd = false;
  parser.on('nullBlock', () => {
    hasEnd = true;
  });
  let failure: unknown;
  parser.on('error', (error) => {
    failure ??= error;
  });
  parser.on('ignoredEntry', ({ path, type }: ReadEntry) => {
    if (type === 'SparseFile')
      failure ??= new Error(`entry ${quote(path)} is a sparse file; pack it again without tar's --sparse`);
  });
  try {
    for await (const chunk of createReadStream(file, { highWaterMark: CHUNK_BYTES })) {
      parser.write(chunk);
      if (failure) throw failure;
    }
    parser.end();
    if (failure || !hasEnd) throw failure ?? new Error('truncated');
  } finally {
    close();
  }
}
