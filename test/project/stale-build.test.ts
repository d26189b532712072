import { appendFileSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { write } from '../support/files';
import { output } from '../support/processes';
import { builtCopy } from '../support/working-tree';

async function isCurrent(cwd: string) {
  const code = "console.log((await import('./scripts/build/stamp.mjs')).isBuildCurrent())";
  return JSON.parse(await output([process.execPath, '--input-type=module', '--eval', code], { cwd }));
}

function editKeepingSizeAndTime(file: string) {
  const { atime, mtime } = statSync(file);
  writeFileSync(file, readFileSync(file, 'utf8').replace('export', 'EXPORT'));
  utimesSync(file, atime, mtime);
}

test('a build stays current in another folder, with other times, and after an edit to the docs', async () => {
  const copy = await builtCopy();
  utimesSync(join(copy, 'lib/index.ts'), new Date(), new Date(Date.now() + 3_600_000));
  appendFileSync(join(copy, 'README.md'), 'More.');
  expect(await isCurrent(copy)).toBe(true);
});

test.each<[string, (copy: string) => unknown]>([
  ['an edit that keeps the size and the time', (copy) => editKeepingSizeAndTime(join(copy, 'lib/index.ts'))],
  ["a new module of the worker's", (copy) => write(copy, { 'runtime/python/added.py': '' })],
  ['a removed example', (copy) => rmSync(join(copy, 'examples/production/app.ts'))],
  ['a change to the lockfile', (copy) => appendFileSync(join(copy, 'package-lock.json'), '\n')],
  ['an edit to a built file', (copy) => editKeepingSizeAndTime(join(copy, 'dist/lib/index.js'))],
  ['the loss of a built file', (copy) => rmSync(join(copy, 'dist/smserve/thread.js'))],
])('a build is stale after %s', async (_title, change) => {
  const copy = await builtCopy();
  change(copy);
  expect(await isCurrent(copy)).toBe(false);
});
