// The install that the README describes. test/release/install.test.ts has the one from a tarball.
import { describe } from 'vitest';
import { testInstalled } from '../support/installed-package';
import { committedCopy } from '../support/working-tree';

describe('installed from a git URL, with the oldest CDK that we support', () => {
  testInstalled(async () => `git+file://${await committedCopy()}`, 'oldest');
});
