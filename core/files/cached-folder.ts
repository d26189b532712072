import { existsSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { systemCode } from '../base/errors';
import { matchesInventory, readInventory, takeInventory } from './inventory';
import { type Storage, writingTo } from './storage';
import { replaceFile, withTemporaryFolder } from './temporary';

/**
 * Renames a finished folder into place, over a damaged one. If another process has put a whole one there meanwhile, that
 * one stays, since it may be in use.
 */
export async function publishFolder(
  partial: string,
  directory: string,
  storage: Storage,
  isWhole: (directory: string) => Promise<boolean>,
): Promise<void> {
  const moveIn = () => unless(['ENOTEMPTY', 'EEXIST'], () => renameSync(partial, directory));
  if (!existsSync(directory)) return writingTo(storage, moveIn);
  if (await isWhole(directory)) return;
  await withTemporaryFolder({ ...storage, directory: dirname(directory) }, async (bin) =>
    writingTo(storage, () => {
      unless(['ENOENT'], () => renameSync(directory, join(bin, 'damaged')));
      moveIn();
    }),
  );
}

/** Ignores the errors which mean that a racing process did the same first. */
function unless(codes: readonly string[], act: () => void): void {
  try {
    act();
  } catch (error) {
    if (!codes.includes(systemCode(error) ?? '')) throw error;
  }
}

/** A cached folder whose files go into an asset. Its inventory lies beside it, where it changes no asset's hash. */
export class CachedFolder {
  readonly inventoryFile: string;

  constructor(readonly directory: string) {
    this.inventoryFile = `${directory}.files.json`;
  }

  isWhole(): Promise<boolean> {
    return matchesInventory(this.directory, readInventory(this.inventoryFile));
  }

  /** The folder appears whole or not at all. */
  make(storage: Storage, fill: (partial: string) => Promise<void>): Promise<void> {
    return withTemporaryFolder(storage, async (partial) => {
      await fill(partial);
      const inventory = await takeInventory(partial);
      await publishFolder(partial, this.directory, storage, (other) => matchesInventory(other, inventory));
      writingTo(storage, () => replaceFile(this.inventoryFile, JSON.stringify(inventory)));
    });
  }
}
