// A snapshot is an archive's content as a folder, checked as synthesis checks it but not packed. Scripts and configs are
// copies, so a later edit cannot reach a server that runs from it. Weights are links, so it takes no time to make.

import { createWriteStream, mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { openModel } from '../../core/archive/unpack';
import type { Finding } from '../../core/base/findings';
import type { PackEntry } from '../../core/files/entries';
import type { Storage } from '../../core/files/storage';
import { temporaryFolder } from '../../core/files/temporary';
import type { ArchiveDescription } from '../../core/model/description';
import { type Content, readForPacking, type StageRequest } from './stage';

const MAX_COPIED_BYTES = 2 ** 20;

export interface Snapshot {
  readonly directory: string;
  readonly description: ArchiveDescription;
  readonly findings: readonly Finding[];
}

/** `storage` also keeps what is unpacked for the snapshot, so the two must be removed together. */
export async function writeSnapshot(request: StageRequest, content: Content, storage: Storage): Promise<Snapshot> {
  const { description, findings, entries } = readForPacking(await openModel(content.path, storage), request);
  const directory = temporaryFolder(storage, 'model-').path;
  for (const entry of entries) await writeEntry(entry, join(directory, entry.path));
  return { directory, description, findings };
}

async function writeEntry({ path, file, size, mode, read }: PackEntry, destination: string): Promise<void> {
  const isFolder = path.endsWith('/');
  mkdirSync(isFolder ? destination : dirname(destination), { recursive: true });
  if (isFolder) return;
  if (file && size > MAX_COPIED_BYTES) symlinkSync(resolve(file()), destination);
  else await pipeline(read(), createWriteStream(destination, { mode }));
}
