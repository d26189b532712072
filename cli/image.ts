import { existsSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { ServingError } from '../core/errors';
import { CONTEXT_ENTRIES, INDEX_SECRET, writeBuildContext } from '../core/image/context';
import { type ImageOptions, type KnownArchive, planImage } from '../core/image/plan';
import { storeRecipes } from '../core/python/recipe-store';
import { variableOf } from '../core/settings';
import { plural } from '../core/text';
import { BUNDLE_DIRECTORY } from '../runtime/bundle';
import { withSoundArchive } from './with-archive';

export interface ImageCommandOptions extends Pick<ImageOptions, 'pythonVersion' | 'pythonIndexUrl' | 'cudaVersion'> {
  readonly output: string;
  readonly gpu?: boolean;
  readonly backend?: readonly string[];
  readonly requirement?: readonly string[];
  readonly apt?: readonly string[];
  readonly framework?: readonly [name: string, version: string][];
}

/** Writes the build context that synthesis would write for these models. */
export async function image(models: readonly string[], options: ImageCommandOptions): Promise<void> {
  const { output, backend, requirement, apt, framework = [] } = options;
  assertReplaceable(output);
  const chosen = {
    ...options,
    backends: backend,
    requirements: requirement,
    aptPackages: apt,
    frameworkVersions: Object.fromEntries(framework),
  };
  // A wrong option is named before any archive is read.
  planImage(chosen, false);
  const archives: KnownArchive[] = [];
  for (const model of models) {
    archives.push(
      await withSoundArchive(model, chosen, async ({ files, description }) => ({
        description,
        recipes: await storeRecipes(description, files.root),
      })),
    );
  }
  const plan = planImage(chosen, Boolean(options.gpu || options.cudaVersion), models.length > 0 ? archives : undefined);
  mkdirSync(output, { recursive: true });
  writeBuildContext(plan, BUNDLE_DIRECTORY, resolve(output));

  const content = [...plan.npmPackages, plural(plan.recipes.length, 'Python environment')].join(', ');
  const secret = options.pythonIndexUrl
    ? ` --secret id=${INDEX_SECRET},env=${variableOf('pythonIndexCredentials')}`
    : '';
  console.log(`Wrote ${output}, for ${plan.hasGpu ? `CUDA ${plan.cudaVersion}` : 'the CPU'}, with ${content}`);
  console.log(`Build it: docker build --platform linux/amd64 --output type=docker${secret} --tag NAME ${output}`);
}

/** An earlier context is replaced, and nothing else is. */
function assertReplaceable(output: string): void {
  if (!existsSync(output)) return;
  const entries = statSync(output).isDirectory() ? readdirSync(output) : undefined;
  if (entries?.length === 0 || CONTEXT_ENTRIES.every((entry) => entries?.includes(entry))) return;
  throw new ServingError('USAGE', `${output} holds something other than a build context; give a new or empty folder`);
}
