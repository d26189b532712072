// The tarball that a release publishes. test/e2e/install.test.ts has the install from git.
import { describe } from 'vitest';
import { testInstalled } from '../support/installed-package';
import { packed } from '../support/working-tree';

describe('installed from npm pack, with the newest CDK', () => {
  testInstalled(packed, 'newest');
});
