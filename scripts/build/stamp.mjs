// Tells whether dist/ was built from the present sources. It compares contents, because a checkout or a copy changes
// modification times at will.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const STAMP = join('dist', '.built-from');

/** The folders whose code can end up in the package. */
const SOURCE_FOLDERS = ['bin', 'cli', 'core', 'lambda', 'lib', 'runtime', 'toolchain'];

const BUILD_DEFINITION = [
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  'tsconfig.build.json',
  'scripts/build.mjs',
  'scripts/build',
  'scripts/support',
];

/**
 * @param {string} path A file or a folder, which need not exist.
 * @returns {string[]}
 */
export function filesIn(path) {
  if (!existsSync(path)) return [];
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path)
    .filter((name) => name !== '__pycache__' && name !== 'node_modules')
    .sort()
    .flatMap((name) => filesIn(join(path, name)));
}

/**
 * The examples' apps. Their subfolders hold models, which are not built and can be large.
 * @returns {string[]}
 */
export function exampleSources() {
  return readdirSync('examples', { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .flatMap(({ name }) => readdirSync(join('examples', name)).map((file) => join('examples', name, file)))
    .filter((file) => file.endsWith('.ts'))
    .sort();
}

/**
 * Every file of the repository that the build may read.
 * @returns {string[]}
 */
export function buildInputs() {
  return [...[...SOURCE_FOLDERS, ...BUILD_DEFINITION].flatMap(filesIn), ...exampleSources()];
}

/**
 * @param {string[]} files
 * @returns {string}
 */
export function hashOf(files) {
  const hash = createHash('sha256');
  for (const file of files) {
    const content = readFileSync(file);
    hash.update(`${file}\0${content.length}\0`).update(content);
  }
  return hash.digest('hex');
}

/**
 * @param {string} inputHash The hash of the inputs from before the build, so that an edit during it is not missed.
 * @param {string[]} outputs
 * @returns {void}
 */
export function recordBuild(inputHash, outputs) {
  writeFileSync(STAMP, JSON.stringify({ inputHash, outputs, outputHash: hashOf(outputs) }));
}

/**
 * False also if a built file has since been edited or removed.
 * @returns {boolean}
 */
export function isBuildCurrent() {
  try {
    const { inputHash, outputs, outputHash } = JSON.parse(readFileSync(STAMP, 'utf8'));
    return inputHash === hashOf(buildInputs()) && outputHash === hashOf(outputs);
  } catch {
    return false;
  }
}
