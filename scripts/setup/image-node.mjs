// Installs the Node that the runtime's tests run on, whichever Node the developer has. It is not a development
// dependency, because an install from git would then download it too.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT, run } from '../support/run.mjs';

/** Its major version is that of runtime/Dockerfile, which a test checks. */
const VERSION = '24.18.1';

const FOLDER = join(ROOT, '.cache', `node-${VERSION}`);

export const IMAGE_NODE = join(FOLDER, 'bin', 'node');

/** @returns {Promise<void>} */
export async function installImageNode() {
  if (existsSync(IMAGE_NODE)) return;
  console.log(`Installing Node ${VERSION}`);
  // These are the builds behind the `node` package on npm, which names the one for Apple silicon differently.
  const platform = `${process.platform}-${process.arch}`;
  const name = platform === 'darwin-arm64' ? `node-bin-${platform}` : `node-${platform}`;
  mkdirSync(dirname(FOLDER), { recursive: true });
  const partial = mkdtempSync(`${FOLDER}.partial-`);
  try {
    const flags = ['--ignore-scripts', '--no-save', '--no-audit', '--no-fund', '--loglevel=error'];
    await run('npm', ['install', '--prefix', partial, ...flags, `${name}@${VERSION}`], { capture: true });
    if (!existsSync(IMAGE_NODE)) renameSync(join(partial, 'node_modules', name), FOLDER);
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
}
