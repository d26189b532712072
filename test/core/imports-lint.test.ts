import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { type Files, folder, ROOT } from '../support/files';

const lint = (files: Files) =>
  spawnSync(process.execPath, [join(ROOT, 'scripts/check-imports.mjs')], { cwd: folder(files), encoding: 'utf8' });
const from = (path: string) => `import type { A } from '${path}';`;

test('imports that follow the arrows pass', () => {
  const files = { 'core/base/a.ts': '', 'core/checks/b.ts': from('../base/a'), 'cli/c.ts': from('../core/checks/b') };
  expect(lint(files)).toMatchObject({ status: 0, stderr: '' });
});

test.each<[string, Files, string]>([
  [
    'core importing the toolchain',
    { 'core/base/a.ts': from('../../toolchain/image/b'), 'toolchain/image/b.ts': '' },
    'core may import only itself',
  ],
  [
    'a layer importing one above it',
    { 'core/base/a.ts': "await import('../checks/b.js')", 'core/checks/b.ts': '' },
    'checks is a layer above base',
  ],
  ['a folder that is no layer', { 'core/misc/a.ts': from('../base/b'), 'core/base/b.ts': '' }, 'core/misc is no layer'],
  [
    'two files that import each other',
    { 'core/base/a.ts': from('./b'), 'core/base/b.ts': from('./a') },
    'a.ts -> core/base/b.ts',
  ],
  [
    'a format that imports the registry',
    {
      'core/formats/registry.ts': from('./x'),
      'core/formats/x/index.ts': '',
      'core/formats/x/a.ts': from('../registry'),
    },
    'core/formats -> core/formats/x -> core/formats',
  ],
])('fails on %s', (_title, files, message) => {
  expect(lint(files)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
});
