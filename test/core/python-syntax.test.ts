import { describe, expect, test } from 'vitest';
import { describeArchive } from '../../core/archive/describe';
import { ModelFiles } from '../../core/files/model-files';
import { PYTHON_CALLS } from '../../core/formats/python/calls';
import { MAX_PARSED_BYTES, scanPython } from '../../core/python/scan';
import { folder } from '../support/files';

const namesIn = (source: string) => [...scanPython(source).definitions.keys()];
const modelOf = (script: string) => describeArchive(new ModelFiles(folder({ 'code/inference.py': script }))).models[0];

test.each([
  ['model_fn, predict_fn = make()', ['model_fn', 'predict_fn']],
  ['(a, [b, *c]), d.e, f[0] = g = make()', ['a', 'b', 'c', 'g']],
  ['a: int\nb: Callable[[int], int] = f', ['b']],
  ['for a, b in pairs: c = 1', ['a', 'b', 'c']],
  ['with f() as (a, b), g() as c.d: pass', ['a', 'b']],
  ['def setup():\n    global model_fn\n    local = model_fn = 1', ['setup', 'model_fn']],
  ['import a.b, c.d as e', ['a', 'e']],
  ['match = 1\nmatch match:\n    case str(): a = 2', ['match', 'a']],
  ['def f(x):\n    yield\n    return x / 255.\n\f\ndef g[T](x: T): print(f"{x["a"]}")', ['f', 'g']],
  ['é = 1\rb = 2', ['é', 'b']],
])('%j binds %j', (source, names) => {
  expect(namesIn(source)).toEqual(names);
});

test('a script whose hooks are assigned is served, with no finding', () => {
  expect(modelOf('from helpers import make\nmodel_fn, predict_fn = make()')).toMatchObject({
    backend: 'pytorch_toolkit',
    findings: [],
  });
});

test('a syntax error hides only the inside of its own definition, and lines stay right', () => {
  const source =
    'import a\nprint "old"\ndef model_fn(d)\n    import b\nimport c\ndef predict_fn(x, m):\n    import d\n';
  const { imports, definitions } = scanPython(source);
  expect(imports.map(({ module, line }) => `${module}:${line}`)).toEqual(['a:1', 'c:5', 'd:7']);
  expect(Object.fromEntries(definitions)).toEqual({ a: 1, model_fn: 3, c: 5, predict_fn: 6 });
});

test.each([
  ['a syntax error', 'def f(:\n    pass'],
  ['a decorator', '@cache\ndef f(:\n    pass'],
  ['syntax of Python 3.14', 'def f():\n    try: pass\n    except A, B: pass'],
  ['a name outside the Basic Multilingual Plane', 'def f():\n    𠀀 = 1'],
])('the statements after a function with %s are read', (_title, source) => {
  const scan = scanPython(`${source}\nmodel_fn = make()\ntry:\n    import a\nexcept ImportError:\n    pass\n`);
  expect([...scan.definitions.keys()]).toEqual(['f', 'model_fn', 'a']);
  expect(scan).toMatchObject({ imports: [{ module: 'a', when: 'guarded' }], uncheckedLines: [] });
});

test('an import that could not be checked gets a warning', () => {
  expect(modelOf('import os\ndef model_fn(d):\n    import torch\n    print "old"\n')?.findings).toMatchObject([
    { code: 'CHECK_SKIPPED', severity: 'warning', file: 'code/inference.py', line: 2 },
  ]);
});

describe('large scripts', () => {
  const around = (value: string) => `DATA = ${value}\nimport torch\ndef model_fn(d): pass\n`;

  test.each([
    ['a 12 MB string', () => `"${'A'.repeat(12e6)}"`],
    ['a 12 MB list of numbers', () => `[\n${'    [0.25, -1.5],\n'.repeat(660_000)}]`],
    ['a sum of 20,000 terms', () => '1 + '.repeat(20_000).concat('1')],
    ['brackets nested too deeply to parse', () => '['.repeat(50_000) + ']'.repeat(50_000)],
  ])('hooks and imports are found after %s', (_title, value) => {
    expect(modelOf(around(value()))).toMatchObject({ findings: [], python: { packages: ['numpy', 'torch'] } });
  });

  test('a script past the limit is served, with a warning that it was not checked', () => {
    expect(modelOf(around(`"${'A'.repeat(MAX_PARSED_BYTES)}"`)).findings).toMatchObject([
      { code: 'CHECK_SKIPPED', severity: 'warning', file: 'code/inference.py' },
    ]);
  });
});

describe('the models that Python code calls', () => {
  const call = (argument: string) => `pb_utils.InferenceRequest(inputs=[f(model_name="no")], model_name=${argument})`;

  test.each([
    [call('"a"'), ['a']],
    [call("f'a'"), ['a']],
    [`NAME: str = "a"\n${call('NAME')}`, ['a']],
    [`self.to = "a"\nif x: self.to = "b"\n${call('self.to')}`, ['a', 'b']],
    [`def f():\n  name = "a"\n  ${call('name')}\ndef g(name): pass\nfor name in names: pass`, ['a']],
    [`def f():\n  name = "no"\ndef g():\n  name = "a"\n  [name for name in x]\n  ${call('name')}`, ['a']],
    [`name = "a"\nclass C:\n  name = "no"\n  def f(self): ${call('name')}`, ['a']],
    [`name = "a"\ndef f():\n  global name\n  name = "b"\ndef g(): ${call('name')}`, ['a', 'b']],
    [`def f():\n  name = "a"\n  def g():\n    nonlocal name\n    name = "b"\n  ${call('name')}`, ['a', 'b']],
    [`# ${call('"no"')}\n'${call('"no"')}'`, []],
  ])('%j names %j', (source, names) => {
    const { targets, hasComputedTarget } = PYTHON_CALLS.scan(source);
    expect({ names: targets.map(({ name }) => name), hasComputedTarget }).toEqual({ names, hasComputedTarget: false });
  });

  test.each([
    call('f"a_{n}"'),
    call('config["next"]'),
    'InferenceRequest(**arguments)',
    `name = "a"\nname += "_v2"\n${call('name')}`,
    `other, name = "a", "b"\n${call('name')}`,
    `name = "a"\nfor name in names: ${call('name')}`,
    `def ask(name): ${call('name')}\nask(name="a")\nask("b")`,
  ])('%j computes its target', (source) => {
    expect(PYTHON_CALLS.scan(source)).toMatchObject({ targets: [], hasComputedTarget: true });
  });

  test.each(['x, name="a", y=1', 'x="no", *, name="a"'])(
    'a parameter of (%s) names its default, or any other',
    (list) => {
      expect(PYTHON_CALLS.scan(`def ask(${list}): ${call('name')}`)).toMatchObject({
        targets: [{ name: 'a' }],
        hasComputedTarget: true,
      });
    },
  );

  test('a model with a syntax error still calls the models that it names', () => {
    const code = (body: string) => `class TritonPythonModel:\n    def execute(self, requests):\n        ${body}\n`;
    const archive = folder({
      'front/1/model.py': code(`${call('"back"')}\n        print "old"`),
      'front/config.pbtxt': 'backend: "python"',
      'back/1/model.py': code('pass'),
      'back/config.pbtxt': 'backend: "python"',
    });
    const { models } = describeArchive(new ModelFiles(archive));
    expect(Object.fromEntries(models.map(({ name, calls }) => [name, calls]))).toEqual({ front: ['back'], back: [] });
  });
});
