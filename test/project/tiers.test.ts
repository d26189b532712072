import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/files';
import { output } from '../support/processes';
import { RUNTIME_FOLDERS } from '../support/tiers.mts';
import { workingTreeFiles } from '../support/working-tree';

test("every test file runs exactly once, and only the runtime's run on the image's Node", async () => {
  const vitest = [process.execPath, join(ROOT, 'node_modules/vitest/vitest.mjs')];
  const listed = JSON.parse(await output([...vitest, 'list', '--filesOnly', '--json'], { cwd: ROOT }));
  const runs = listed.map(({ file, projectName }) => [relative(ROOT, file), projectName.endsWith(':runtime')]);
  const files = (await workingTreeFiles()).filter((path) => /\.(test|spec)\.[cm]?[jt]s$/.test(path));
  expect(runs.sort()).toEqual(files.map((path) => [path, RUNTIME_FOLDERS.includes(path.split('/')[1])]).sort());
});
