import { createHash } from 'node:crypto';
import { createWriteStream, readFileSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { compareText } from '../base/text';
import { hashEntries, type PackEntry, packEntries } from '../files/entries';
import { ModelFiles } from '../files/model-files';
import { localName, NO_REQUIREMENTS, type RequirementSet, readRequirements } from './requirements';

/** What a model's Python environment must hold. */
export interface PythonNeeds {
  /** The packages that the model's format and imports call for, sorted. NumPy is always one of them. */
  readonly packages: readonly string[];
  readonly requirements: RequirementSet;
}

/** The three files of a recipe, which is a folder from which a Python environment can be built without the archive. */
export const RECIPE = { packages: 'packages.txt', requirements: 'requirements.txt', constraints: 'constraints.txt' };

export interface Recipe {
  readonly id: string;
  readonly needs: PythonNeeds;
  /** The folder where the recipe is stored, if its requirements name wheels or folders of the archive. */
  readonly directory?: string;
}

export function needsOfPackages(packages: readonly string[], requirements = NO_REQUIREMENTS): PythonNeeds {
  return { packages: [...new Set(['numpy', ...packages])].sort(compareText), requirements };
}

/** Users put `requirements.txt` in any of these places, and the SageMaker SDK moves it to `code/lib`. */
export function readNeeds(
  files: ModelFiles,
  top: string,
  folders: readonly string[],
  packages: readonly string[],
  otherFiles: readonly string[] = [],
): PythonNeeds {
  const paths = [top, ...folders].flatMap((folder) =>
    ['', 'code', 'code/lib'].map((place) => posix.join(folder, place, 'requirements.txt')),
  );
  return needsOfPackages(packages, readRequirements(files, top, [...paths, ...otherFiles]));
}

/**
 * Hashes an environment's needs. Equal needs have the same id, which is how a model finds its environment in the image.
 */
export async function recipeId(needs: PythonNeeds, root: string): Promise<string> {
  const entries = localEntries(needs, root);
  return recipeIdWith(needs, entries.length > 0 ? await hashEntries(entries) : undefined);
}

export function recipeIdWith(needs: PythonNeeds, hashOfLocalFiles = ''): string {
  return createHash('sha256')
    .update(JSON.stringify([recipeTexts(needs), hashOfLocalFiles]))
    .digest('hex')
    .slice(0, 24);
}

/**
 * Writes a recipe's folder. Local packages are copied, because building one writes into its folder, which is the
 * user's.
 */
export async function writeRecipe(needs: PythonNeeds, root: string, directory: string): Promise<void> {
  await mkdir(directory, { recursive: true });
  for (const [name, text] of Object.entries(recipeTexts(needs))) await writeFile(join(directory, name), text);
  for (const entry of localEntries(needs, root)) {
    await mkdir(dirname(join(directory, entry.path)), { recursive: true });
    await pipeline(entry.read(), createWriteStream(join(directory, entry.path), { mode: entry.mode }));
  }
}

/** Reads the needs back from a recipe's folder. Its requirements name local packages relative to that folder. */
export function readRecipe(directory: string): PythonNeeds {
  const linesOf = (name: string) => readFileSync(join(directory, name), 'utf8').split('\n').filter(Boolean);
  const [lines, constraints] = [linesOf(RECIPE.requirements), linesOf(RECIPE.constraints)];
  return { packages: linesOf(RECIPE.packages), requirements: { ...NO_REQUIREMENTS, lines, constraints } };
}

export function recipeTexts({ packages, requirements }: PythonNeeds): Record<string, string> {
  const text = (lines: readonly string[]) => lines.map((line) => `${line}\n`).join('');
  return {
    [RECIPE.packages]: text(packages),
    [RECIPE.requirements]: text(requirements.lines),
    [RECIPE.constraints]: text(requirements.constraints),
  };
}

function localEntries({ requirements: { local } }: PythonNeeds, root: string): PackEntry[] {
  const all = local.length > 0 ? packEntries(new ModelFiles(root)).filter(({ path }) => !path.endsWith('/')) : [];
  return local.flatMap((source, index) =>
    all
      .filter(({ path }) => source === '' || path === source || path.startsWith(`${source}/`))
      .map((entry) => ({ ...entry, path: posix.join(localName(local, index), entry.path.slice(source.length)) })),
  );
}
