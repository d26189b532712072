// Archives of earlier years get an environment of their own day, from the real package index.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { listen } from '../support/aws';
import { type Files, folder } from '../support/files';
import { directly, typed, WITH_TORCH } from '../support/frameworks';
import { output, run, smserve } from '../support/processes';
import { answering } from '../support/python-index';
import { FOREST, LOAD_JOBLIB, WINES } from '../support/recorded';
import { serve } from '../support/server';

const ONE = { SAGEMAKER_MODEL_SERVER_WORKERS: '1' };
const needing = (requirements: string, imports = '') => ({
  ...answering('0', imports),
  'code/requirements.txt': requirements,
});

async function check(files: Files | string, args: string[] = [], env = {}) {
  const { stdout } = await run(smserve('check', typeof files === 'string' ? files : folder(files), '--json', ...args), {
    env,
  });
  const { environments, findings } = JSON.parse(stdout);
  const said = findings.map(({ severity, code, message }) => `${severity} ${code} ${message}`).join('\n');
  return { ...environments[0], said };
}

describe('smserve check says what an archive will get', () => {
  test.each<[string, string, string, string[]]>([
    ['a wheel for NumPy 1', 'scikit-learn==1.2.1', '3.11', ['numpy==1.24.2', 'scipy==1.10.1']],
    ['that beside a later pin', 'pandas==1.5.3\nrequests==2.32.3', '3.11', ['numpy==1.26.4']],
    ['one that still uses np.float', 'scikit-learn==0.23.2\nrequests==2.32.3', '3.8', ['numpy==1.23.5']],
    ['a dependency with only old wheels', 'transformers==4.6.0\ntorch', '3.9', ['tokenizers==0.10.3', 'torch==1.13.1']],
    ['a pin that says nothing of its age', 'six==1.16.0', '3.11', ['numpy==2.4.6']],
    ['torch beside a pin that has wheels for the default', 'pandas==1.5.3\ntorch', '3.11', ['torch==2.13.0']],
    [
      'an export for one Python',
      'six==1.16.0 ; python_version >= "3.10" and python_version < "3.11"',
      '3.10',
      ['six==1.16.0'],
    ],
  ])('%s', async (_title, requirements, python, packages) => {
    expect(await check(needing(requirements))).toMatchObject({
      python,
      packages: expect.arrayContaining(packages),
      said: '',
    });
  });

  test('and why', async () => {
    expect((await check(FOREST)).reason).toBe(
      'Python 3.11 and packages as of 2023-02-23, because scikit-learn 1.2.1 was released on 2023-01-24',
    );
  });

  test("with compatibleWith, that image's", async () => {
    expect(await check(FOREST, ['--compatible-with', 'sagemaker-scikit-learn:1.2-1'])).toMatchObject({
      python: '3.9',
      packages: expect.arrayContaining(['numpy==1.24.1', 'scikit-learn==1.2.1', 'scipy==1.8.0']),
    });
  });

  test('with resolveAsOf, that of the day', async () => {
    const as = async (day: string) => (await check(needing('pandas'), [], { SMSERVE_RESOLVE_AS_OF: day })).packages;
    expect(await as('2023-03-01')).toContain('pandas==1.5.3');
    expect(await as('today')).toContain('numpy==2.4.6');
  });

  test.each([
    ['six==99', /^error REQUIREMENTS_UNRESOLVED .*no version of six==99/],
    ['pandas==1.5.3\nnumpy==1.19.5', /^error REQUIREMENTS_UNRESOLVED .*pandas==1.5.3 depends on numpy/],
    ['no-such-package-in-any-index-7', /^warning REQUIREMENTS_UNRESOLVED the package index does not have/],
    ['numpy==1.13.0', /^warning REQUIREMENTS_UNRESOLVED no Python has wheels/],
  ])('or why %j cannot be had', async (requirements, finding) => {
    expect((await check(needing(requirements))).said).toMatch(finding);
  });

  test("or that a requirement keeps out the pickle's version", async () => {
    const { said } = await check({ ...FOREST, 'requirements.txt': 'imbalanced-learn==0.13.0' });
    expect(said).toMatch(/warning VERSION_UNCERTAIN 'scikit-learn==1.2.1' would suit the archive/);
  });

  test('or that it could not ask', async () => {
    const env = { UV_DEFAULT_INDEX: await listen((_request, response) => response.writeHead(500).end()) };
    expect(await check(FOREST, [], env)).toMatchObject({
      python: null,
      said: expect.stringContaining('CHECK_SKIPPED the requirements were not resolved'),
    });
    expect((await check(FOREST, ['--offline'], env)).said).not.toContain('CHECK_SKIPPED');
  });
});

describe('when it is served', { timeout: 900_000 }, () => {
  test('an old pin gets an old Python', async () => {
    const files = {
      ...answering('sys.version_info[1], sklearn.__version__', 'import sklearn.ensemble, sys'),
      'requirements.txt': 'scikit-learn==0.23.2',
    };
    expect((await (await serve(files, ONE)).invoke('')).json).toEqual([8, '0.23.2']);
  });

  test('code that NumPy has outgrown gets one that runs it', async () => {
    const server = await serve(
      answering('np.float("1.5"), len(np.fromstring(b"ab", np.uint8))', 'import numpy as np'),
      ONE,
    );
    expect((await server.invoke('')).json).toEqual([1.5, 2]);
  });

  test('a lock is followed, without the index being asked for dates', async () => {
    const script = `${LOAD_JOBLIB}import numpy\nprint("running on NumPy", numpy.__version__)`;
    const model = folder({ ...FOREST, 'code/inference.py': script });
    expect(await output(smserve('lock', model))).toMatch(/smserve.lock, with Python 3.11 and 6 packages/);
    const file = join(model, 'code/smserve.lock');
    writeFileSync(file, readFileSync(file, 'utf8').replace('numpy==1.24.2', 'numpy==1.24.4').replaceAll('\n', '\r\n'));
    const server = await serve(model, ONE);
    await expect.poll(() => server.stdout).toContain('running on NumPy 1.24.4');
    expect((await server.invoke(WINES, typed('text/csv'))).json).toEqual([0, 1]);

    writeFileSync(join(model, 'code/requirements.txt'), 'six');
    expect((await check(model)).said).toMatch(/^error LOCK_STALE the model needs 'six'/);
    await output(smserve('lock', model));
    expect((await check(model)).packages).toContain('six==1.16.0');
  });

  test("a script's pip changes only an environment of its own", async () => {
    const env = {
      ...ONE,
      SMSERVE_PYTHON: join(process.env.SMSERVE_CACHE_DIR, '../python'),
      SMSERVE_CACHE_DIR: folder(),
    };
    const install = 'import os\nassert os.system("pip install --quiet toolz") == 0\nimport numpy, toolz';
    const [place] = (await (await serve(answering('toolz.__file__', install), env)).invoke('')).json;
    expect(place.startsWith(env.SMSERVE_CACHE_DIR) && existsSync(place)).toBe(true);
    expect(await directly(env, 'import importlib.util as u; print(int(bool(u.find_spec("toolz"))))')).toBe(0);
  });

  test('torch.load takes a whole model from the archive, at any time, and never from a request', async () => {
    const code = `import io, os, torch
def model_fn(folder): return torch.load(os.path.join(folder, "whole.pth"))
def transform_fn(model, body, content_type, accept): return [type(each).__name__ for each in (model, torch.load(io.BytesIO(body) if body else "whole.pth"))]`;
    const model = folder({ 'code/inference.py': code });
    await directly(
      WITH_TORCH,
      'import sys, torch; torch.save(torch.nn.Linear(1, 1), sys.argv[1]); print(0)',
      join(model, 'whole.pth'),
    );
    const server = await serve(model, { ...WITH_TORCH, ...ONE });
    expect((await server.invoke('')).json).toEqual(['Linear', 'Linear']);
    expect((await server.invoke(readFileSync(join(model, 'whole.pth')))).json.error).toContain(
      'Weights only load failed',
    );
  });

  test("a handler's cached metrics appear with the others", async () => {
    const handler = `from ts.metrics.metric_type_enum import MetricTypes
def handle(data, context):
    if data is None: return context.metrics.add_metric_to_cache("Seen", "count", [], MetricTypes.COUNTER)
    context.metrics.get_metric("Seen", MetricTypes.COUNTER).add_or_update(value=2, dimension_values=[])
    context.metrics.get_metric("Depth", MetricTypes.GAUGE).add_or_update(7, [])
    return ["ok"]`;
    const server = await serve(
      { 'MAR-INF/MANIFEST.json': '{"model": {"handler": "h.py"}}', 'h.py': handler },
      { ...WITH_TORCH, ...ONE },
    );
    for (const _ of [1, 2]) await server.invoke('');
    expect([await server.metric('Seen'), await server.metric('Depth')]).toEqual([4, 7]);
  });
});
