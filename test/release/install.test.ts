// The tarball that a release publishes. test/e2e/install.test.ts has the install from git.
import { join } from 'node:path';
import { describe } from 'vitest';
import { folder } from '../support/files';
import { testInstalled } from '../support/installed-package';
import { output } from '../support/processes';
import { builtCopy, WITHOUT_NPM_SETTINGS as env } from '../support/working-tree';

async function packed() {
  const destination = folder();
  const cwd = await builtCopy();
  const listing = await output(['npm', 'pack', '--ignore-scripts', '--pack-destination', destination], { cwd, env });
  return join(destination, listing.trim().split('\n').at(-1));
}

describe('installed from npm pack, with the newest CDK', () => {
  testInstalled(packed, 'newest');
});
