// Compiles the constructs with jsii: a module and its types for each source file, and the assembly that describes the API.
import { cpSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ASSEMBLY, createJsiiProject, runJsiiTool } from '../support/jsii.mjs';
import { buildInputs } from './stamp.mjs';

/** It is inside the repository so that every import but the peer dependencies resolves to the usual node_modules. */
const PROJECT = join('dist', '.jsii-project');

/**
 * @returns {Promise<string[]>} The folders that it wrote.
 */
export async function compileConstructs() {
  try {
    for (const file of buildInputs()) cpSync(file, join(PROJECT, file));
    createJsiiProject(PROJECT);
    // The README is left out of the assembly, so that an edit to it does not make the build stale.
    const warnings = ['--fail-on-warnings', '--silence-warnings', 'metadata/missing-readme'];
    const config = ['--tsconfig', 'tsconfig.build.json', '--validate-tsconfig', 'minimal'];
    await runJsiiTool('jsii', [...config, ...warnings], resolve(PROJECT));

    renameSync(join(PROJECT, ASSEMBLY), ASSEMBLY);
    const folders = readdirSync(join(PROJECT, 'dist')).map((name) => join('dist', name));
    for (const folder of folders) renameSync(join(PROJECT, folder), folder);
    return folders;
  } finally {
    rmSync(PROJECT, { recursive: true, force: true });
  }
}
