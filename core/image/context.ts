import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { recipeTexts } from '../python/needs';
import { manifestWith, readRuntimeManifest } from '../runtime-manifest';
import type { ImagePlan } from './plan';
import { IMAGE_SETTINGS_FILE, type ImageSettings } from './settings';

/** The id of the build secret that holds `user:password` for a private index. */
export const INDEX_SECRET = 'python-index';

/** The entries of a build context. Each is a layer or more of its own, so that a change rebuilds only what it must. */
export const CONTEXT_ENTRIES = ['Dockerfile', 'apt-packages.txt', 'server', 'setup'];

/** Writes a folder that `docker build` turns into the image, with no arguments. */
export function writeBuildContext(plan: ImagePlan, bundle: string, directory: string): void {
  const [server, setup] = [join(directory, 'server'), join(directory, 'setup')];
  for (const entry of CONTEXT_ENTRIES) rmSync(join(directory, entry), { recursive: true, force: true });
  cpSync(bundle, server, { recursive: true, filter: (path) => !path.endsWith('__pycache__') });
  renameSync(join(server, 'setup'), setup);
  rmSync(join(server, 'Dockerfile'));
  writeFileSync(join(directory, 'Dockerfile'), dockerfileFor(plan, readFileSync(join(bundle, 'Dockerfile'), 'utf8')));
  writeFileSync(join(directory, 'apt-packages.txt'), plan.aptPackages.map((name) => `${name}\n`).join(''));
  writeFileSync(join(server, 'package.json'), manifestWith(readRuntimeManifest(bundle), plan.npmPackages));

  const settings: ImageSettings = { hasGpu: plan.hasGpu, variables: plan.variables };
  for (const folder of [server, setup])
    writeFileSync(join(folder, IMAGE_SETTINGS_FILE), `${JSON.stringify(settings, undefined, 2)}\n`);
  for (const { id, needs, directory: stored } of plan.recipes) {
    const recipe = join(setup, 'recipes', id);
    mkdirSync(recipe, { recursive: true });
    if (stored) cpSync(stored, recipe, { recursive: true });
    for (const [name, text] of Object.entries(recipeTexts(needs))) writeFileSync(join(recipe, name), text);
  }
}

/** The one Dockerfile is for the CPU until two of its defaults are changed. */
function dockerfileFor({ hasGpu, cudaVersion }: ImagePlan, dockerfile: string): string {
  if (!hasGpu) return dockerfile;
  // NVIDIA has built on Ubuntu 24.04 since CUDA 12.6.
  const ubuntu = /^12\.[0-5]\./.test(cudaVersion) ? '22.04' : '24.04';
  return dockerfile
    .replace(/^ARG BASE_IMAGE=.*/m, `ARG BASE_IMAGE=nvidia/cuda:${cudaVersion}-cudnn-runtime-ubuntu${ubuntu}`)
    .replace(/^ARG FLAVOR=.*/m, 'ARG FLAVOR=cuda');
}
