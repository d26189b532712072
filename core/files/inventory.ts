// An inventory lists a cached folder's files and their sizes, so that damage is found without reading any of them.
import { lstatSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { paced } from '../base/pace';

export type Inventory = readonly (readonly [path: string, size: number])[];

export async function takeInventory(directory: string): Promise<Inventory> {
  const inventory: [string, number][] = [];
  for await (const path of paced(filesIn(directory))) inventory.push([path, lstatSync(join(directory, path)).size]);
  return inventory;
}

/** Lists the files and links at any depth. Links are not followed. */
export function* filesIn(root: string, folder = ''): Generator<string> {
  for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
    if (entry.isDirectory()) yield* filesIn(root, join(folder, entry.name));
    else yield join(folder, entry.name);
  }
}

/** Returns undefined for an inventory that is missing or damaged itself. */
export function readInventory(file: string): Inventory | undefined {
  try {
    const inventory: unknown = JSON.parse(readFileSync(file, 'utf8'));
    return Array.isArray(inventory) && inventory.length > 0 && inventory.every(Array.isArray)
      ? (inventory as unknown as Inventory)
      : undefined;
  } catch {
    return undefined;
  }
}

/** Whether every listed file is there at its size. Files that were added since do no harm. */
export async function matchesInventory(directory: string, inventory: Inventory | undefined): Promise<boolean> {
  if (!inventory) return false;
  try {
    for await (const [path, size] of paced(inventory)) {
      const found = lstatSync(join(directory, path), { throwIfNoEntry: false })?.size;
      if (found === size) continue;
      if (!/__pycache__\/[^/]*\.pyc$/.test(path)) return false;
      // Python rewrites its bytecode at will, and does without any that is missing, but fails on any that is cut short.
      if (found !== undefined && found < size) rmSync(join(directory, path), { force: true });
    }
    return true;
  } catch {
    return false;
  }
}
