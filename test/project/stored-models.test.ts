import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder, ROOT } from '../support/files';
import { output } from '../support/processes';

test('the stored ONNX models are the ones that make_onnx_models.py writes', async () => {
  const [stored, written] = [join(ROOT, 'test/stored-models/onnx'), folder()];
  await output(['python3', join(ROOT, 'test/support/make_onnx_models.py'), written]);
  const names = readdirSync(stored);
  const outdated = names.filter((name) => !readFileSync(join(stored, name)).equals(readFileSync(join(written, name))));
  expect(names).toContain('double.onnx');
  expect(outdated, 'copy these from .cache/models/onnx').toEqual([]);
});
