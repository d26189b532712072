// Checks installed or unpacked wheels against the RECORD files that list their contents.

import { existsSync, statSync } from 'node:fs';
import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { paced } from '../../core/base/pace';
import { cacheDirectory } from '../../core/settings/cache';

/** A line of a RECORD, with its path and its size. A path that needs quotes is left out, and so are bytecode and launchers. */
const RECORD_LINE = /^(?!\.\.\/)([^",\n]+)(?<!\.pyc),[^,\n]*,(\d+)\r?$/gm;

/** Whether a folder has wheels, and none of their files is missing or cut short. */
export async function hasWholeWheels(folder: string): Promise<boolean> {
  try {
    const infos = (await readdir(folder)).filter((name) => name.endsWith('.dist-info'));
    const sizes = new Map<string, number>();
    for (const info of infos) {
      const record = await readFile(join(folder, info, 'RECORD'), 'utf8');
      if (!record) return false;
      // Two wheels may hold the same path, and either's file may have won.
      for (const [, path = '', size] of record.matchAll(RECORD_LINE))
        sizes.set(path, Math.min(Number(size), sizes.get(path) ?? Number.POSITIVE_INFINITY));
    }
    for await (const [path, size] of paced(sizes)) if (statSync(join(folder, path)).size < size) return false;
    return infos.length > 0;
  } catch {
    return false;
  }
}

let installs = 0;
let repair: Promise<void> | undefined;

/**
 * Runs an install after removing the damaged wheels from uv's cache, which uv then downloads again. It never checks them
 * itself, and environments are hard links to them, so a damaged environment would be made again just as damaged.
 */
export async function withRepairedUvCache(install: () => Promise<void>): Promise<void> {
  // Nothing is removed from under an install that is running.
  if (installs++ === 0) repair = removeDamagedWheels();
  try {
    await repair;
    await install();
  } finally {
    installs--;
  }
}

async function removeDamagedWheels(): Promise<void> {
  const unpacked = join(cacheDirectory('uv'), 'archive-v0');
  for (const name of existsSync(unpacked) ? await readdir(unpacked) : [])
    if (!(await hasWholeWheels(join(unpacked, name)))) await rm(join(unpacked, name), { recursive: true, force: true });
}
