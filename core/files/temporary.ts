// Every temporary file and folder is made here, so that each is removed however the process ends.
import { randomUUID } from 'node:crypto';
import { lstatSync, mkdtempSync, readdirSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { watchSignals } from '../base/interruption';
import { explainFullDisk, type Storage, writingTo } from './storage';

/** Matches the names of our unfinished files and folders, and those of uv, which works inside our cache. */
const UNFINISHED = /(^|\.)partial-\w{6}$|\.[\da-f-]{36}\.partial$|^smserve-model-\w{6}$|^\.tmp\w{6}$/;

/** No install, download or packing lasts this long, so nothing older is still being written. */
const ABANDONED_AFTER_MS = 24 * 3600 * 1000;

const REMOVAL_ATTEMPTS = 5;

const live = new Set<string>();

export interface Temporary {
  readonly path: string;
  /** Does nothing to a file or folder that has been renamed into its final place. */
  remove(): Promise<void>;
}

export function temporaryFolder(storage: Storage, prefix = 'partial-'): Temporary {
  watchSignals();
  return track(writingTo(storage, () => realpathSync(mkdtempSync(join(storage.directory, prefix)))));
}

/** Gives `work` a folder that exists until it finishes. */
export async function withTemporaryFolder<T>(storage: Storage, work: (folder: string) => Promise<T>): Promise<T> {
  const { path, remove } = temporaryFolder(storage);
  try {
    return await work(path);
  } catch (error) {
    throw explainFullDisk(error, storage);
  } finally {
    await remove();
  }
}

/** Chooses a name beside `file`, under which to write it before renaming it into place. */
export function partialFile(file: string): Temporary {
  watchSignals();
  return track(`${file}.${randomUUID()}.partial`);
}

/** Writes a file that appears whole or not at all. `content` is its text, or a function that writes it at a path. */
export function replaceFile(file: string, content: string | ((partial: string) => void)): void {
  const { path } = partialFile(file);
  try {
    if (typeof content === 'string') writeFileSync(path, content);
    else content(path);
    renameSync(path, file);
  } finally {
    discard(path);
  }
}

/** Removes what a killed process left. It is not for the system's temporary folder, where servers keep their models. */
export function sweepAbandoned(directory: string): void {
  try {
    for (const name of readdirSync(directory).filter((each) => UNFINISHED.test(each))) {
      const stats = lstatSync(join(directory, name), { throwIfNoEntry: false });
      if (stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) discard(join(directory, name));
    }
  } catch {
    // A folder that is missing or unreadable has nothing that we could remove.
  }
}

function track(path: string): Temporary {
  if (!process.listeners('exit').includes(discardAll)) process.on('exit', discardAll);
  live.add(path);
  const remove = () =>
    rm(path, { recursive: true, force: true }).then(
      () => void live.delete(path),
      () => discard(path),
    );
  return { path, remove };
}

function discardAll(): void {
  for (const path of [...live].reverse()) discard(path);
}

/** Never throws, since that would hide the failure that is being cleaned up after. */
function discard(path: string): void {
  live.delete(path);
  for (let attempt = 0; attempt < REMOVAL_ATTEMPTS; attempt++) {
    try {
      rmSync(path, { recursive: true, force: true });
      return;
    } catch {
      // A write that was under way may have added a file, and Node's own retries do not list the folder again.
    }
  }
}
