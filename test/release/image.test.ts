// The images that take minutes to build: one with TensorFlow, and one that needs a compiler. See test/e2e/image.test.ts.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ModelCode, ModelSource, Runtime, SingleModelEndpoint } from '../../dist/lib';
import { folder, ROOT, SAMPLES } from '../support/files';
import { BASE_FILE, BASE_IMAGE, Podman } from '../support/podman';
import { FOREST, LOAD_JOBLIB, WINES } from '../support/recorded';
import { assetsOf, bucketOf, CPU, containerOf, newStack } from '../support/stacks';

const READER = join(ROOT, 'examples/tensorflow-serving/model');

describe.skipIf(!existsSync(BASE_FILE))('the CPU image', { timeout: 1200_000 }, () => {
  let podman: Podman;
  beforeAll(async () => {
    podman = await Podman.withBase();
  });

  test("has TensorFlow and a script's packages, and serves a SavedModel with no network", async () => {
    const stack = newStack();
    const runtime = Runtime.bundled({ nodeImage: BASE_IMAGE });
    new SingleModelEndpoint(stack, 'E', { model: ModelSource.fromAsset(READER), instanceType: CPU, runtime });
    const built = await podman.build('localhost/reader', assetsOf(stack));
    expect(built.code, built.stdout + built.stderr).toBe(0);
    const container = await (await podman.start('localhost/reader', { '/opt/ml/model': READER })).untilReady();
    const image = readFileSync(join(SAMPLES, '7.png'));
    expect((await container.post('/invocations', image, 'image/png')).json.digit).toBe(7);
    expect(container.stdout).not.toContain('installing');
  });

  test('has the code, and what had to be compiled for it, and serves weights from a bucket with no network', async () => {
    const stack = newStack();
    const code = folder({
      'score.py': `import native, shutil\n${LOAD_JOBLIB}def output_fn(classes, accept): return [classes.tolist(), native.__doc__, shutil.which("cc")]`,
      'requirements.txt': 'scikit-learn==1.2.1\n./source',
      'source/setup.py':
        'from setuptools import *\nsetup(name="native", version="1", ext_modules=[Extension("native", ["native.c"])])',
      'source/native.c': `#include <Python.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", "compiled", -1};
        PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }`,
    });
    new SingleModelEndpoint(stack, 'E', {
      model: ModelSource.fromBucket(bucketOf(stack), 'model.tar.gz'),
      code: ModelCode.fromAsset(code),
      instanceType: CPU,
      runtime: Runtime.bundled({ backends: [], nodeImage: BASE_IMAGE }),
    });
    const built = await podman.build('localhost/code', assetsOf(stack));
    expect(built.code, built.stdout + built.stderr).toBe(0);
    const container = await podman.start(
      'localhost/code',
      { '/opt/ml/model': folder(FOREST) },
      containerOf(stack).Environment,
    );
    expect((await (await container.untilReady()).post('/invocations', Buffer.from(WINES), 'text/csv')).json).toEqual([
      [0, 1],
      'compiled',
      null,
    ]);
    expect(container.stdout).not.toContain('installing');
  });
});
