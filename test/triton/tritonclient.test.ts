import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { folder, ROOT } from '../support/files';
import { output } from '../support/processes';
import { type Server, serve } from '../support/server';

let server: Server;
beforeAll(async () => {
  const repository = folder();
  for (const suite of ['datatypes', 'classification', 'sequence'])
    cpSync(join(ROOT, 'test/conformance', suite, 'repository'), repository, { recursive: true });
  server = await serve(repository, { SMSERVE_DEFAULT_MODEL: 'scores', SMSERVE_MAX_BODY_MB: '1' });
});

test('tritonclient.http works unchanged', async () => {
  const printed = await output(['python3', join(__dirname, 'tritonclient_checks.py'), new URL(server.url).host]);
  expect(printed).toBe("404 the path names 'score', which is not in the archive; did you mean 'scores'?");
});

test('what it cannot do is refused by name', async () => {
  const infer = (body: unknown, headers = {}) => server.request('POST', '/v2/models/scores/infer', body, headers);
  expect(
    (await infer({ inputs: [], outputs: [{ name: 'Y', parameters: { shared_memory_region: 'r' } }] })).failure,
  ).toContain("output 'Y' uses shared memory");
  expect((await infer(gzipSync(Buffer.alloc(2 ** 21)), { 'content-encoding': 'gzip' })).failure).toMatch(/^413 /);
  expect((await infer('{}', { 'inference-header-content-length': '9' })).failure).toContain('from 0 to 2');
});
