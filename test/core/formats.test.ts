import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FORMATS } from '../../core/formats/registry';
import { scanPython } from '../../core/python/scan';
import { Backend } from '../../lib/model/runtime/bundled-runtime-options';
import { IMAGE_BACKENDS, packagesOfBackend } from '../../toolchain/image/backends';
import { ROOT } from '../support/files';

// The compiler checks a format's own parts. These tests cover the parts that it cannot see.

test('every folder of core/formats is in the registry, under a backend name of its own', async () => {
  const folder = join(ROOT, 'core/formats');
  const names = readdirSync(folder).filter((name) => existsSync(join(folder, name, 'index.ts')));
  const modules = await Promise.all(names.map((name) => import(join(folder, name, 'index.ts'))));
  const exported = modules.flatMap((module) => Object.values(module).flat());
  expect(new Set(exported)).toEqual(new Set(FORMATS));
  expect(new Set(FORMATS.map(({ backend }) => backend)).size).toBe(FORMATS.length);
});

test.each(FORMATS.flatMap(({ adapter }) => (adapter.runsIn === 'python' ? adapter : [])))(
  'the Python adapter $module has the class $className',
  ({ module, className }) => {
    const file = join(ROOT, 'runtime/python/smserve_worker', `${module.replaceAll('.', '/')}.py`);
    expect([...scanPython(readFileSync(file, 'utf8')).definitions.keys()]).toContain(className);
  },
);

test('the Backend enum, which jsii needs written out, has the names that formats declare', () => {
  expect(Object.values(Backend).toSorted()).toEqual(IMAGE_BACKENDS.toSorted());
});

test.each([
  ['onnx', ['onnxruntime-node'], undefined],
  ['steps', ['jiti', 'sharp', 'tokenizers'], undefined],
  ['python', [], []],
  ['tensorflow', [], ['requests', 'tensorflow']],
  ['pytorch', [], ['captum', 'pyyaml', 'sagemaker-inference', 'torch', 'torchserve', 'torchvision']],
  ['tensorrt', [], ['cuda-bindings', 'tensorrt']],
  ['dali', [], ['dali']],
])('declaring %s puts the packages of all its formats in the image', (name, npm, python) => {
  const packages = packagesOfBackend(name);
  expect(packages.npm).toEqual(npm);
  expect(packages.python && [...new Set(packages.python)].sort()).toEqual(python);
});
