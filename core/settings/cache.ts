import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { type Storage, StorageError, writingTo } from '../files/storage';
import { sweepAbandoned } from '../files/temporary';
import { readSetting, variableOf } from './settings';

const AREAS = ['home', 'hub', 'interpreters', 'node', 'packed', 'prices', 'python', 'recipes', 'tools', 'uv'] as const;

export type CacheArea = (typeof AREAS)[number];

const swept = new Set<string>();

/** Creates and returns one subfolder of the cache, which holds only what can be downloaded or built again. */
export function cacheDirectory(area: CacheArea): string {
  const directory = locate(area);
  const root = dirname(directory);
  if (!swept.has(root)) for (const each of AREAS) sweepAbandoned(join(root, each));
  swept.add(root);
  return directory;
}

export function cacheStorage(area: CacheArea): Storage {
  return storageAt(cacheDirectory(area));
}

/** Where to look for an entry. A cache that the user chose may be read-only, as long as nothing must be added. */
export function cacheDirectoryToRead(area: CacheArea): string {
  try {
    return cacheDirectory(area);
  } catch (error) {
    const chosen = readSetting('cacheDirectory', process.env);
    if (!chosen) throw error;
    return resolve(chosen, area);
  }
}

function locate(area: CacheArea): string {
  const chosen = readSetting('cacheDirectory', process.env);
  if (chosen) return writable(resolve(chosen, area));
  try {
    return writable(join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'smserve', area));
  } catch {
    // Build agents and containers often have a read-only home.
    return writable(join(privateTemporaryDirectory(), area));
  }
}

function storageAt(directory: string): Storage {
  const alternative = `set ${variableOf('cacheDirectory')} to another folder`;
  return { directory, role: 'the cache', alternative, code: 'SETTING_INVALID' };
}

function writable(directory: string): string {
  writingTo(storageAt(directory), () => {
    mkdirSync(directory, { recursive: true });
    accessSync(directory, constants.W_OK);
  });
  return directory;
}

/** The cache holds code that we run, so one that another user planted in the shared folder is refused. */
function privateTemporaryDirectory(): string {
  const user = process.getuid?.();
  const storage = storageAt(join(tmpdir(), `smserve-cache-${user ?? 'user'}`));
  const { directory, code, alternative } = storage;
  writingTo(storage, () => mkdirSync(directory, { recursive: true, mode: 0o700 }));
  if (user !== undefined && statSync(directory).uid !== user)
    throw new StorageError(code, `cannot write to the cache ${directory}: it belongs to another user`, alternative);
  return directory;
}
