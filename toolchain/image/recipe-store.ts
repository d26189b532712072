import { existsSync } from 'node:fs';
import { mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { ArchiveDescription } from '../../core/model/description';
import { type Recipe, recipeId, writeRecipe } from '../../core/python/needs';
import { cacheDirectory } from '../../core/settings/cache';

/**
 * Returns an archive's distinct recipes. The files that they name are cached, so that they outlast the unpacked
 * archive.
 */
export async function storeRecipes({ models }: ArchiveDescription, root: string): Promise<Recipe[]> {
  const recipes = new Map<string, Recipe>();
  for (const needs of models.flatMap((model) => model.python ?? [])) {
    const id = await recipeId(needs, root);
    const directory = needs.requirements.local.length > 0 ? join(cacheDirectory('recipes'), id) : undefined;
    recipes.set(id, { id, needs, directory });
    if (!directory || existsSync(directory)) continue;
    const partial = await mkdtemp(`${directory}.partial-`);
    try {
      await writeRecipe(needs, root, partial);
      await rename(partial, directory);
    } catch (error) {
      if (!existsSync(directory)) throw error;
    } finally {
      await rm(partial, { recursive: true, force: true });
    }
  }
  return [...recipes.values()];
}
