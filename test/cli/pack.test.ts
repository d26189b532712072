import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder } from '../support/files';
import { onnxModel } from '../support/models';
import { run, smserve } from '../support/processes';

test('fails on a config that synthesis would refuse, and writes nothing', async () => {
  const file = join(folder(), 'model.tar.gz');
  const result = await run(smserve('pack', folder(onnxModel('m', 'double', 'max_batch_sise: 1')), '-o', file));
  expect(result).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("m/config.pbtxt:1: unknown field 'max_batch_sise'"),
  });
  expect(existsSync(file)).toBe(false);
});

test('fails to write into the model itself', async () => {
  const model = folder(onnxModel('m', 'double'));
  const result = await run(smserve('pack', model, '-o', join(model, 'model.tar.gz')));
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('choose a place outside') });
});
