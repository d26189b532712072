// Bundles code with the packages that it imports, and writes the licences of those packages beside it.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, normalize } from 'node:path';
import { build } from 'esbuild';
import { ScriptError } from '../support/run.mjs';
import { buildInputs } from './stamp.mjs';

/**
 * @param {string[]} inputs
 * @returns {string}
 */
function thirdPartyNotices(inputs) {
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} (${license})`,
      ...files.sort().map((file) => readFileSync(join(folder, file), 'utf8').trim()),
    ].join('\n\n');
  });
  return `${notices.join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}

/**
 * @param {string} outdir
 * @param {import('esbuild').BuildOptions} options
 * @returns {Promise<void>}
 */
export async function bundle(outdir, options) {
  const { metafile } = await build({
    outdir,
    bundle: true,
    platform: 'node',
    target: 'node20',
    ...options,
    metafile: true,
    logLevel: 'warning',
  });
  const inputs = Object.keys(metafile.inputs);
  const tracked = new Set(buildInputs());
  const untracked = inputs.find((input) => !/node_modules\/|^<stdin>$/.test(input) && !tracked.has(normalize(input)));
  if (untracked)
    throw new ScriptError(
      `${untracked} is bundled, but a change to it would not cause a rebuild. Add its folder to scripts/build/stamp.mjs.`,
    );
  writeFileSync(join(outdir, 'THIRD-PARTY-NOTICES.txt'), thirdPartyNotices(inputs));
}
