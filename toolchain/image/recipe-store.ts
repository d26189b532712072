import { join } from 'node:path';
import { CachedFolder } from '../../core/files/cached-folder';
import type { ArchiveDescription } from '../../core/model/description';
import { type Recipe, recipeId, writeRecipe } from '../../core/python/needs';
import { cacheDirectoryToRead, cacheStorage } from '../../core/settings/cache';

/**
 * Returns an archive's distinct recipes. The files that they name are cached, so that they outlast the unpacked
 * archive.
 */
export async function storeRecipes({ models }: ArchiveDescription, root: string): Promise<Recipe[]> {
  const recipes = new Map<string, Recipe>();
  for (const needs of models.flatMap((model) => model.python ?? [])) {
    const id = await recipeId(needs, root);
    const directory = needs.requirements.local.length > 0 ? join(cacheDirectoryToRead('recipes'), id) : undefined;
    recipes.set(id, { id, needs, directory });
    const folder = directory && new CachedFolder(directory);
    if (folder && !(await folder.isWhole()))
      await folder.make(cacheStorage('recipes'), (partial) => writeRecipe(needs, root, partial));
  }
  return [...recipes.values()];
}

/** Whether the cache still has every file of recipes that were stored earlier. */
export async function areStored(recipes: readonly Recipe[]): Promise<boolean> {
  const verdicts = recipes.map(({ directory }) => !directory || new CachedFolder(directory).isWhole());
  return (await Promise.all(verdicts)).every(Boolean);
}
