import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/files';
import { output, smserve } from '../support/processes';

test("the runtime's tests, and the servers that they start, run on the major version of the image's Node", async () => {
  const [, major] = /^ARG NODE_IMAGE=node:(\d+)/m.exec(readFileSync(join(ROOT, 'runtime/Dockerfile'), 'utf8'));
  const [node] = smserve();
  const majors = [process.versions.node, await output([node, '-p', 'process.versions.node'])].map(
    (version) => version.split('.')[0],
  );
  expect(majors, 'the version is pinned in scripts/setup/image-node.mjs').toEqual([major, major]);
});
