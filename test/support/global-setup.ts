// Runs once for each tier that has a test to run, so that a bare `npx vitest run PATH` never meets a stale build.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import type { TestProject } from 'vitest/node';
import { prepare } from '../../scripts/setup/parts.mjs';

/** The models that each Python environment writes, by the environment's name. */
const MODELS_OF: Record<string, string> = {
  python: 'onnx',
  forests: 'forests',
  tensorflow: 'tensorflow',
  torch: 'torch',
};

const STORED_MODELS = 'test/stored-models';

const folderOf = (name: string) => resolve('.cache/models', name);
const stampOf = (name: string) => `${folderOf(name)}.made-by`;

/** Runs a script that writes models, unless its folder was last written by the same text. */
async function makeModels(name: string, environment: string) {
  const script = `test/support/make_${name}_models.py`;
  const source = readFileSync(script, 'utf8');
  if (existsSync(stampOf(name)) && readFileSync(stampOf(name), 'utf8') === source) return;
  for (const path of [stampOf(name), folderOf(name)]) rmSync(path, { recursive: true, force: true });
  mkdirSync(folderOf(name), { recursive: true });
  await promisify(execFile)(`.cache/${environment}/bin/python`, [script, folderOf(name)]);
  writeFileSync(stampOf(name), source);
}

/** The smallest of the scripts' models are in the repository, for the tiers that lack the Python to write them. */
function copyStoredModels() {
  for (const name of readdirSync(STORED_MODELS))
    if (!existsSync(stampOf(name))) cpSync(resolve(STORED_MODELS, name), folderOf(name), { recursive: true });
}

export default async function setup(project: TestProject) {
  const { needs } = project.getProvidedContext();
  const bringUpToDate = async () => {
    await prepare(needs);
    await Promise.all(needs.filter((part) => part in MODELS_OF).map((part) => makeModels(MODELS_OF[part], part)));
    copyStoredModels();
  };
  await bringUpToDate();
  project.onTestsRerun(bringUpToDate);
}
