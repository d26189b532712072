// Runs jsii's tools against the oldest aws-cdk-lib that the package supports. The Python bindings name the CDK's types by
// module, so bindings made against a newer CDK could name a module that the oldest one lacks.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run, ScriptError } from './run.mjs';

/** The description of the public API that jsii writes. */
export const ASSEMBLY = '.jsii';

/** The folder in node_modules that jsii gets for each peer dependency. */
const PEERS = { 'aws-cdk-lib': 'aws-cdk-lib-oldest', constructs: 'constructs' };

/**
 * Makes `folder` a jsii project with this package's name and version, in which the peer dependencies resolve.
 * @param {string} folder
 * @returns {void}
 */
export function createJsiiProject(folder) {
  // jsii would wrap `bin` for Python, but its wrapper holds output back until the command ends. See bin/smserve.py.
  const { bin, scripts, devDependencies, ...manifest } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const minimums = Object.fromEntries(
    Object.keys(PEERS).map((name) => [name, manifest.peerDependencies[name].slice(1)]),
  );
  const oldest = JSON.parse(readFileSync(join(ROOT, 'node_modules', PEERS['aws-cdk-lib'], 'package.json'), 'utf8'));
  if (oldest.version !== minimums['aws-cdk-lib'])
    throw new ScriptError(
      `The peer dependency on aws-cdk-lib starts at ${minimums['aws-cdk-lib']}, but ${PEERS['aws-cdk-lib']} is ${oldest.version}. Change both together.`,
    );

  mkdirSync(join(folder, 'node_modules'), { recursive: true });
  for (const [name, installed] of Object.entries(PEERS))
    symlinkSync(join(ROOT, 'node_modules', installed), join(folder, 'node_modules', name), 'junction');
  // jsii requires a repository, and the project has no public address until package.json names one.
  const project = { repository: { type: 'git', url: '.' }, ...manifest, devDependencies: minimums };
  writeFileSync(join(folder, 'package.json'), JSON.stringify(project, undefined, 2));
}

/**
 * @param {'jsii' | 'jsii-diff' | 'jsii-pacmak'} tool
 * @param {string[]} args
 * @param {string} cwd
 * @returns {Promise<string>}
 */
export function runJsiiTool(tool, args, cwd) {
  // The project decides which versions of Node it supports, so jsii's banners about them are only noise.
  const banners = ['END_OF_LIFE', 'DEPRECATED', 'UNTESTED'].map((kind) => `JSII_SILENCE_WARNING_${kind}_NODE_VERSION`);
  const env = Object.fromEntries(banners.map((name) => [name, process.versions.node.split('.')[0] ?? '']));
  return run(process.execPath, [join(ROOT, 'node_modules', tool, 'bin', tool), ...args], { cwd, env, capture: true });
}
