// The check that holds the public API to the released one. `npm run check:api` runs it on the build itself.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder, ROOT } from '../support/files';
import { run } from '../support/processes';

/** Checks the released API, as `change` leaves it, against itself. */
function checkAfter(change: (typeNamed: (name: string) => Record<string, Record<string, unknown>[]>) => void) {
  const assembly = JSON.parse(readFileSync(join(ROOT, 'api/released.jsii'), 'utf8'));
  change((name) => assembly.types[`cdk-sagemaker-serving.${name}`]);
  const file = join(folder({ changed: JSON.stringify(assembly) }), 'changed');
  return run([process.execPath, join(ROOT, 'scripts/check-api.mjs'), file]);
}

const added = { name: 'added', abstract: true, immutable: true, type: { primitive: 'string' } };

test('a new optional prop is compatible', async () => {
  const result = await checkAfter((type) => type('ArchiveEndpointProps').properties.push({ ...added, optional: true }));
  expect(result).toMatchObject({ code: 0, stderr: '' });
});

test('a removed method and a new required prop fail the check, each by name', async () => {
  const { code, stderr } = await checkAfter((type) => {
    type('ModelSource').methods = type('ModelSource').methods.filter(({ name }) => name !== 'fromBucket');
    type('ArchiveEndpointProps').properties.push(added);
  });
  expect(code).toBe(1);
  expect(stderr).toMatch(/ModelSource\.fromBucket: has been removed/);
  expect(stderr).toMatch(/SingleModelEndpointProps: .*'added'/);
});
