import { chmodSync, copyFileSync, cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { packEntries } from '../../core/files/entries';
import { ModelFiles } from '../../core/files/model-files';
import { recipeTexts } from '../../core/python/needs';
import { IMAGE_SETTINGS_FILE, type ImageSettings } from '../../core/settings/image-settings';
import { manifestWith, readRuntimeManifest } from '../../core/settings/runtime-manifest';
import type { ImagePlan } from './plan';

/** SageMaker refuses an OCI manifest, which BuildKit 0.31 and later write even for `type=docker`. */
export const DOCKER_OUTPUT = 'type=docker,oci-mediatypes=false';

/** The entries of a build context. Each is a layer or more of its own, so that a change rebuilds only what it must. */
export const CONTEXT_ENTRIES = ['Dockerfile', 'apt-packages.txt', 'server', 'setup'];

/** Where code that is kept apart from the archives lies in a build context, and where that is in the image. */
export const [CODE_IN_CONTEXT, CODE_IN_IMAGE] = ['server/code', '/opt/smserve/code'];

/** Writes a folder that `docker build` turns into the image, with no arguments. */
export function writeBuildContext(plan: ImagePlan, bundle: string, directory: string): void {
  const [server, setup] = [join(directory, 'server'), join(directory, 'setup')];
  for (const entry of CONTEXT_ENTRIES) rmSync(join(directory, entry), { recursive: true, force: true });
  cpSync(bundle, server, { recursive: true, filter: (path) => !path.endsWith('__pycache__') });
  renameSync(join(server, 'setup'), setup);
  rmSync(join(server, 'Dockerfile'));
  writeFileSync(join(directory, 'Dockerfile'), dockerfileFor(plan, readFileSync(join(bundle, 'Dockerfile'), 'utf8')));
  writeFileSync(join(directory, 'apt-packages.txt'), plan.aptPackages.map((name) => `${name}\n`).join(''));
  const manifest = readRuntimeManifest(bundle);
  writeFileSync(join(server, 'package.json'), manifestWith(manifest, plan.npmPackages));

  const onnxProvider = plan.hasOnnxProvider ? manifest.dependencies['onnxruntime-node'] : undefined;
  const settings: ImageSettings = { hasGpu: plan.hasGpu, onnxProvider, variables: plan.variables };
  // The code goes into the last layer, so that an edit to it installs nothing again.
  if (plan.codeFolder) copyCode(plan.codeFolder, join(directory, CODE_IN_CONTEXT));
  for (const folder of [server, setup])
    writeFileSync(join(folder, IMAGE_SETTINGS_FILE), `${JSON.stringify(settings, undefined, 2)}\n`);
  for (const { id, needs, directory: stored } of plan.recipes) {
    const recipe = join(setup, 'recipes', id);
    mkdirSync(recipe, { recursive: true });
    if (stored) cpSync(stored, recipe, { recursive: true });
    for (const [name, text] of Object.entries(recipeTexts(needs))) writeFileSync(join(recipe, name), text);
  }
}

/** Modes are made uniform, since they count towards the asset's hash and depend on the machine's umask. */
function copyCode(folder: string, destination: string): void {
  for (const { path, mode } of packEntries(new ModelFiles(folder))) {
    if (path.endsWith('/')) continue;
    mkdirSync(dirname(join(destination, path)), { recursive: true });
    copyFileSync(join(folder, path), join(destination, path));
    chmodSync(join(destination, path), mode);
  }
}

/** What differs from image to image is only the defaults of the Dockerfile's arguments. */
function dockerfileFor({ hasGpu, nodeImage, baseImage }: ImagePlan, dockerfile: string): string {
  const defaults: Record<string, string | undefined> = {
    NODE_IMAGE: nodeImage,
    BASE_IMAGE: baseImage,
    GPUS: hasGpu ? 'all' : undefined,
  };
  return dockerfile.replace(/^ARG (\w+)=(.*)/gm, (_, name: string, usual) => `ARG ${name}=${defaults[name] ?? usual}`);
}
