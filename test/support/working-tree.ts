// Copies of this project, for the tests that pack, release or edit it.
import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { folder, ROOT } from './files';
import { output } from './processes';

/** `npm test` passes its own configuration down, and a user's shell would have none of it. */
export const WITHOUT_NPM_SETTINGS = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^npm_(?!config_(registry|cache|cafile|userconfig))/.test(name))
    .map((name) => [name, undefined]),
);

/** The files that git tracks or would track, as they are now. */
export async function workingTreeFiles() {
  const listing = await output(['git', 'ls-files', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  return listing.split('\n').filter((path) => existsSync(join(ROOT, path)));
}

async function workingTreeCopy() {
  const copy = folder();
  for (const path of await workingTreeFiles()) cpSync(join(ROOT, path), join(copy, path));
  return copy;
}

/** A copy with the build, and without the packages that another test may be writing into dist/. */
export async function builtCopy() {
  const copy = await workingTreeCopy();
  for (const path of ['dist', '.jsii'])
    cpSync(join(ROOT, path), join(copy, path), { recursive: true, filter: (file) => !file.endsWith('.whl') });
  return copy;
}

/** A copy that is a git repository with one commit. */
export async function committedCopy() {
  const cwd = await workingTreeCopy();
  const settings = {
    'user.name': 'test',
    'user.email': 'test@example.com',
    'commit.gpgsign': 'false',
    'tag.gpgsign': 'false',
  };
  const configure = Object.entries(settings).map((setting) => ['config', ...setting]);
  for (const args of [['init', '-q'], ...configure, ['add', '.'], ['commit', '-qm', 'copy']])
    await output(['git', ...args], { cwd });
  return cwd;
}

/** The tarball of the build. */
export async function packed() {
  const destination = folder();
  const cwd = await builtCopy();
  const listing = await output(['npm', 'pack', '--ignore-scripts', '--pack-destination', destination], {
    cwd,
    env: WITHOUT_NPM_SETTINGS,
  });
  return join(destination, listing.trim().split('\n').at(-1));
}
