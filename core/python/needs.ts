import { createHash } from 'node:crypto';
import { createWriteStream, existsSync, readFileSync, statSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, isAbsolute, join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { finding } from '../base/findings';
import { compareText } from '../base/text';
import { hashEntries, type PackEntry, packEntries } from '../files/entries';
import { ModelFiles } from '../files/model-files';
import { LOCK_FILE, type Lock, parseLock } from './lock';
import { localName, NO_REQUIREMENTS, type RequirementSet, readRequirements } from './requirements';

/** What an archive's files and code tell of its age. The user's requirements override all of it. */
export interface AgeHints {
  /** The versions that its model files and its code call for, such as `scikit-learn==1.2.1`. */
  readonly pins?: readonly string[];
  /** A day, as YYYY-MM-DD, before which its files could not have been written. */
  readonly notBefore?: string;
  /** The first NumPy that lacks something which its code uses. */
  readonly numpyBefore?: string;
}

/** What a model's Python environment must hold. */
export interface PythonNeeds {
  /** The packages that the model's format and imports call for, sorted. NumPy is always one of them. */
  readonly packages: readonly string[];
  readonly requirements: RequirementSet;
  readonly hints?: AgeHints;
  /** Why a format put its own pins into `hints`, to follow "because". */
  readonly pinReason?: string;
  readonly lock?: Lock;
  /** The path of the lock's file. */
  readonly lockFile?: string;
}

/** The files of a recipe, which is a folder from which a Python environment can be built without the archive. */
export const RECIPE = {
  packages: 'packages.txt',
  requirements: 'requirements.txt',
  constraints: 'constraints.txt',
  resolution: 'resolution.json',
};

export interface Recipe {
  readonly id: string;
  readonly needs: PythonNeeds;
  /** The folder where the recipe is stored, if its requirements name wheels or folders of the archive. */
  readonly directory?: string;
}

export function needsOfPackages(packages: readonly string[], requirements = NO_REQUIREMENTS): PythonNeeds {
  return withPackages({ packages: ['numpy'], requirements }, packages);
}

export function withPackages(needs: PythonNeeds, packages: readonly string[]): PythonNeeds {
  return { ...needs, packages: [...new Set([...needs.packages, ...packages])].sort(compareText) };
}

/** Users put `requirements.txt` in any of these places, and the SageMaker SDK moves it to `code/lib`. */
export function requirementListsIn(folders: readonly string[]): string[] {
  return folders.flatMap((folder) =>
    ['', 'code', 'code/lib'].map((place) => posix.join(folder, place, 'requirements.txt')),
  );
}

/** A list that comes with code from outside the archive replaces the archive's, as that code replaces its script. */
export function readNeeds(
  files: ModelFiles,
  top: string,
  folders: readonly string[],
  packages: readonly string[],
  otherFiles: readonly string[] = [],
): PythonNeeds {
  const apart = files.codeFolder ? [files.codeFolder] : [];
  const replacing = requirementListsIn(apart).filter((path) => files.has(path));
  const lists = replacing.length > 0 ? replacing : [...requirementListsIn([top, ...folders]), ...otherFiles];
  const requirements = readRequirements(files, top, lists);
  const lockFile = [...apart, ...folders, top]
    .flatMap((folder) => [posix.join(folder, LOCK_FILE), posix.join(folder, 'code', LOCK_FILE)])
    .find((path) => files.has(path));
  if (!lockFile) return needsOfPackages(packages, requirements);
  const lock = parseLock(files.readText(lockFile));
  const cause = 'it must name a Python, and have one NAME==VERSION on each other line';
  const damage = lock ? [] : [finding('REQUIREMENTS_INVALID', { file: lockFile }, cause, 'run smserve lock again')];
  const findings = [...requirements.findings, ...damage];
  return { ...needsOfPackages(packages, { ...requirements, findings }), lock, lockFile };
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
  const resolution = join(directory, RECIPE.resolution);
  return {
    packages: linesOf(RECIPE.packages),
    requirements: { ...NO_REQUIREMENTS, lines, constraints },
    ...(existsSync(resolution) && JSON.parse(readFileSync(resolution, 'utf8'))),
  };
}

export function recipeTexts({ packages, requirements, hints, lock }: PythonNeeds): Record<string, string> {
  const text = (lines: readonly string[]) => lines.map((line) => `${line}\n`).join('');
  return {
    [RECIPE.packages]: text(packages),
    [RECIPE.requirements]: text(requirements.lines),
    [RECIPE.constraints]: text(requirements.constraints),
    ...((hints || lock) && { [RECIPE.resolution]: JSON.stringify({ hints, lock }) }),
  };
}

function localEntries({ requirements: { local } }: PythonNeeds, root: string): PackEntry[] {
  return local.flatMap((written, index) => {
    // An absolute path is in code that is kept apart from the archive.
    const isApart = isAbsolute(written);
    const [folder, source] = !isApart
      ? [root, written]
      : statSync(written).isDirectory()
        ? [written, '']
        : [dirname(written), posix.basename(written)];
    return packEntries(new ModelFiles(folder))
      .filter(({ path }) => !path.endsWith('/') && (source === '' || path === source || path.startsWith(`${source}/`)))
      .map((entry) => ({ ...entry, path: posix.join(localName(local, index), entry.path.slice(source.length)) }));
  });
}
