import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ServingError } from '../core/base/errors';
import { isError } from '../core/base/findings';
import { plural } from '../core/base/text';
import { outputStorage, writingTo } from '../core/files/storage';
import { withTemporaryFolder } from '../core/files/temporary';
import { INDEX_SECRET } from '../core/settings/image-settings';
import { readSettings, variableOf } from '../core/settings/settings';
import { BUNDLE_DIRECTORY } from '../runtime/base/bundle';
import { CODE_IN_IMAGE, CONTEXT_ENTRIES, DOCKER_OUTPUT, writeBuildContext } from '../toolchain/image/context';
import {
  declaredBackendFindings,
  type ImageOptions,
  type ImagePlan,
  type KnownArchive,
  planImage,
} from '../toolchain/image/plan';
import { storeRecipes } from '../toolchain/image/recipe-store';
import { readWithoutArchive } from '../toolchain/packing/stage';
import { listFindings } from '../toolchain/preflight/report';
import { type ArchiveFlags, variablesOf } from './shared/archive-flags';
import { shellWord } from './shared/shell-word';
import { withValidArchive } from './shared/with-archive';

export interface ImageCommandOptions
  extends ArchiveFlags,
    Pick<ImageOptions, 'pythonVersion' | 'resolveAsOf' | 'pythonIndexUrl' | 'cudaVersion' | 'nodeImage' | 'baseImage'> {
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
  writingTo(outputStorage(output), () => assertReplaceable(output));
  const chosen = {
    ...options,
    backends: backend,
    requirements: requirement,
    aptPackages: apt,
    frameworkVersions: Object.fromEntries(framework),
  };
  // A wrong option is named before any archive is read.
  const { cudaVersion } = planImage(chosen, false);
  const gpu = options.gpu || options.cudaVersion ? { ...chosen, cudaVersion } : undefined;
  const findings = gpu ? declaredBackendFindings(chosen, gpu, models.length === 0) : [];
  if (findings.some(isError)) throw new ServingError('USAGE', `the options have ${listFindings(findings)}`);
  if (findings.length > 0) console.error(`The options have ${listFindings(findings)}`);
  const variables = variablesOf(options);
  const { program, codeLocation = '' } = readSettings(variables);
  const codeFolder = statSync(codeLocation, { throwIfNoEntry: false })?.isDirectory()
    ? resolve(codeLocation)
    : undefined;
  if (options.code !== undefined && !codeFolder)
    throw new ServingError('USAGE', `--code names ${options.code}, which cannot go into an image; give a folder`);
  const archives: KnownArchive[] = [];
  for (const model of models) {
    archives.push(
      await withValidArchive(model, { ...chosen, gpu, variables }, async ({ files, description }) => ({
        description,
        recipes: await storeRecipes(description, files.root),
      })),
    );
  }
  const deployment = { ...chosen, gpu, variables, howToChoose: '' };
  const unseen =
    codeFolder && models.length === 0
      ? await readWithoutArchive({ ...chosen, path: codeFolder, codeFolder, program, deployment })
      : undefined;
  const planned = planImage(chosen, gpu !== undefined, models.length > 0 ? archives : undefined, {
    codeFolder,
    unseen,
  });
  // The image then serves that code with no variable set on its endpoint.
  const ofCode = codeFolder && {
    [variableOf('codeLocation')]: CODE_IN_IMAGE,
    ...(program && { [variableOf('program')]: program }),
  };
  const plan = { ...planned, variables: { ...planned.variables, ...ofCode } };
  await replaceContext(plan, resolve(output));

  const content = [...plan.npmPackages, plural(plan.recipes.length, 'Python environment')].join(', ');
  const secret = options.pythonIndexUrl
    ? ` --secret id=${INDEX_SECRET},env=${variableOf('pythonIndexCredentials')}`
    : '';
  console.log(`Wrote ${output}, for ${plan.hasGpu ? `CUDA ${plan.cudaVersion}` : 'the CPU'}, with ${content}`);
  // An attestation would make the image an OCI index, which SageMaker refuses.
  const flags = `--platform linux/amd64 --provenance=false --output ${DOCKER_OUTPUT}${secret}`;
  console.log(`Build it: docker build ${flags} --tag NAME ${shellWord(output)}`);
}

/** The context is written aside first, so that a failure leaves the folder as it was. */
async function replaceContext(plan: ImagePlan, output: string): Promise<void> {
  const storage = outputStorage(output);
  writingTo(storage, () => mkdirSync(output, { recursive: true }));
  await withTemporaryFolder(storage, async (partial) =>
    writingTo(storage, () => {
      writeBuildContext(plan, BUNDLE_DIRECTORY, partial);
      for (const entry of CONTEXT_ENTRIES) {
        rmSync(join(output, entry), { recursive: true, force: true });
        renameSync(join(partial, entry), join(output, entry));
      }
    }),
  );
}

/** Throws unless the output is new, empty or an earlier build context, so that no other file is overwritten. */
function assertReplaceable(output: string): void {
  if (!existsSync(output)) return;
  const entries = statSync(output).isDirectory() ? readdirSync(output) : undefined;
  if (entries?.length === 0 || CONTEXT_ENTRIES.every((entry) => entries?.includes(entry))) return;
  throw new ServingError('USAGE', `${output} holds something other than a build context; give a new or empty folder`);
}
